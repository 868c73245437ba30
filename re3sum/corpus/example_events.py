"""The wording of the example archive. It is invented and model-written; no place or firm in it is real."""

from itertools import product


def _combine_words(prefixes: str, suffixes: str, separator: str) -> list[str]:
    return [separator.join(pair) for pair in product(prefixes.split(), suffixes.split())]


_ROAD_NAMES = "Tallowick Quillmead Sedgewhin Marlpike Fennelwry Osierby Larkhollow Pewterside Candlemere"
SLOTS = {
    "town": _combine_words(
        "Brindle Quarn Ostle Vexen Thrupple Yarrel Dunnock Pellow", "wick mouth combe holt", ""
    ),
    "firm": _combine_words(
        "Askervane Corvantle Drummelow Halbrisk Nettlecomb Ombrey Wexlade", "Works Foods Mills", " "
    ),
    "road": _combine_words(_ROAD_NAMES, "Road Lane Street", " "),
    "school": _combine_words("Ferrowdene Kestlemoor Linnetby Rushwhistle Teaselgate", "Academy Primary", " "),
    "river": ["Ammel", "Sarrow", "Tindrel", "Wessen", "Ulvey"],
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
    "month": ["January", "March", "April", "June", "July", "September", "October", "November"],
    "count": [str(count) for count in range(20, 200, 5)],
    "few": ["two", "three", "four", "five", "six"],
    "decimal": ["1.2", "1.5", "1.8", "2.4", "2.75", "3.1", "3.5", "4.2", "4.9"],
    "route": ["7", "12", "18", "24", "31", "46", "52"],
    "hour": ["7 a.m.", "9 a.m.", "10.30 a.m.", "2 p.m.", "6 p.m."],
}

# A closing sentence that no headline uses.
ASIDES = [
    "The council's website has more details.",
    "A further notice is expected next week.",
    "Questions can be left at the town hall's front desk.",
    "The notice was posted at {hour} on {day}.",
]

# Each event type: its headline template, then its source templates.
EVENTS = {
    "Roadworks Shut {road} From {day}": [
        "{road} in {town} will be closed to traffic from {day} while crews lay a new surface.",
        "Drivers in {town} must follow a diversion from {day}, when resurfacing begins on {road}.",
        "Resurfacing crews move on to {road} at {hour} on {day}, with traffic diverted for {few} days.",
    ],
    "Taps Run Dry in {town} After Main Bursts": [
        "About {count} homes in {town} have no water because a pipe has split under {road}.",
        "A broken pipe on {road} left much of {town} without a water supply on {day}.",
        "Bottled water is being handed out in {town} while engineers mend a ruptured pipe.",
    ],
    "Blackout Hits {count} {town} Homes": [
        "A substation fault cut the electricity to {count} households in {town} on {day}.",
        "{count} households in {town} lost power at {hour} when a cable failed near {road}.",
        "Engineers are restoring electricity to {count} properties in {town} after a line came down.",
    ],
    "Jobs Boost for {town} as {firm} Expands": [
        "{firm} Ltd. plans to hire {count} more people at its site in {town} by {month}.",
        "A second production line in {town} means that {firm} will recruit {count} staff.",
        "{firm} is taking on {count} extra workers in {town} to keep up with its orders.",
    ],
    "{firm} to Axe {count} Posts": [
        "{count} employees of {firm} in {town} will be made redundant in {month}.",
        "{firm} Ltd. told staff on {day} that falling orders will mean {count} redundancies.",
        "The workforce at the {town} plant of {firm} is to shrink by {count} after a poor year.",
    ],
    "Flood Alert Issued for {town}": [
        "The River {river} has risen {decimal} m and may overflow its banks at {town} on {day}.",
        "Sandbags are available in {town} because heavy rain has swollen the River {river}.",
        "People in low-lying parts of {town} should move valuables upstairs as the River {river} rises.",
    ],
    "{town} Tax Bills to Climb {decimal}%": [
        "Councillors in {town} voted on {day} to raise council tax by {decimal}% from {month}.",
        "Households in {town} will pay {decimal}% more council tax under the new budget.",
        "{town}'s budget for next year includes a council tax increase of {decimal}%.",
    ],
    "Green Light for {count} Homes in {town}": [
        "Planners have approved an estate of {count} houses off {road} in {town}.",
        "Permission was granted on {day} to build {count} houses on the edge of {town}.",
        "{town}'s planning committee has accepted an application for {count} flats on {road}.",
    ],
    "{road} Housing Plan Thrown Out": [
        "Planners in {town} have refused permission for {count} houses on {road}.",
        "An application to build flats on {road} was rejected on {day} after {count} objections.",
        "{town}'s planning committee voted against a proposed estate beside {road}.",
    ],
    "End of the Line for {town}'s No. {route} Bus": [
        "The No. {route} bus in {town} will be withdrawn in {month} because too few people use it.",
        "Bus service {route} makes its last journey through {town} on {day}.",
        "Passengers in {town} will lose bus route {route} when its subsidy stops in {month}.",
    ],
    "New Chapter for {town} Library": [
        "The library in {town} reopens on {day} after {few} months of refurbishment.",
        "Readers can return to {town}'s library in {month}, when its renovation is complete.",
        "A £{decimal}m refit of the library on {road}, {town}, has been finished.",
    ],
    "Top Marks for {school}": [
        "Inspectors have rated {school} in {town} outstanding in every category.",
        "{school} received the highest grade in an inspection report published on {day}.",
        "An inspection in {month} found the teaching at {school} to be excellent.",
    ],
    "Snow Day for {school} Pupils": [
        "{school} in {town} will stay closed on {day} because of ice and drifts.",
        "Lessons at {school} are cancelled on {day}, as wintry weather has blocked {road}.",
        "Parents are asked to keep children home from {school} until the ice has been cleared.",
    ],
    "Crews Tackle Blaze at {firm}": [
        "A fire broke out in a warehouse owned by {firm} in {town} on {day}. Nobody was hurt.",
        "Firefighters spent {few} hours putting out flames at the {firm} depot on {road}.",
        "Smoke was seen across {town} when a storeroom at {firm} Ltd. caught fire.",
    ],
    "Bin Day Switches to {day} in {town}": [
        "Household rubbish in {town} will be collected every {day} from {month}.",
        "Refuse lorries are changing their rounds, so {town}'s waste should be put out on {day}.",
        "From {month}, recycling and refuse collections in {town} take place each {day}.",
    ],
    "{town} Drivers Face Dearer Parking": [
        "Charges at car parks in {town} will go up by {decimal}% in {month}.",
        "It will cost more to leave a car in the centre of {town} from {day}.",
        "{town}'s council is raising the hourly tariff at its {few} car parks.",
    ],
    "{town} Pool Saved From Closure": [
        "The swimming baths in {town} will stay open thanks to a grant of £{decimal}m.",
        "Councillors have dropped a proposal to shut {town}'s swimming baths.",
        "Swimmers in {town} can keep using the baths on {road}, now funded for {few} more years.",
    ],
    "Stalls Return to {town} in {month}": [
        "{town}'s weekly market will resume in {month} with {count} traders.",
        "After a break of {few} years, the market in {town} starts again in {month}.",
        "Traders can now book pitches for the revived {town} market, which opens in {month}.",
    ],
    "Washout Scuppers {town} Fair": [
        "The annual fair in {town} has been cancelled because the showground is waterlogged.",
        "Organisers called off {day}'s fair in {town} after {few} days of rain.",
        "There will be no fair in {town} this {month}, as the field is too wet for the rides.",
    ],
    "Go Slow: Limit Cut on {road}": [
        "The maximum speed on {road} in {town} drops to 20 mph on {day}.",
        "New signs will restrict traffic on {road} to 20 mph, following a petition with {count} names.",
        "Motorists using {road} must keep to a lower speed from {month}.",
    ],
    "{river} Bridge Gets £{decimal}m Facelift": [
        "Repairs costing £{decimal}m will begin in {month} on the bridge over the River {river}.",
        "The council has set aside £{decimal}m to restore {town}'s crossing of the River {river}.",
        "Stonework on the old bridge across the River {river} is to be renewed for £{decimal}m.",
    ],
    "{firm} Changes Hands in £{decimal}m Deal": [
        "{firm} Ltd. of {town} has been sold to a group of investors for £{decimal}m.",
        "The owners of {firm} accepted a takeover offer of £{decimal}m on {day}.",
        "A buyer has agreed to pay £{decimal}m for {firm}, which employs {count} people.",
    ],
    "{firm} Fined Over {river} Spill": [
        "A court has ordered {firm} to pay a penalty for polluting the River {river}.",
        "{firm} Ltd. must pay £{count},000 after oil leaked from its yard into the River {river}.",
        "Magistrates penalised {firm} on {day} for letting waste run into the River {river}.",
    ],
    "Helping Hands Sought for {town} Tidy-Up": [
        "Volunteers are needed to pick up litter in {town} on {day}. Gloves will be provided.",
        "Anyone who can spare {few} hours to clear litter in {town} should meet on {road}.",
        "{town}'s parks dept. hopes that {count} volunteers will join its litter pick in {month}.",
    ],
    "Faster Broadband on Way to {town}": [
        "Fibre cables will be laid to {count} premises in {town}, starting in {month}.",
        "Internet speeds in {town} should rise once engineers finish a fibre network on {road}.",
        "A £{decimal}m scheme will connect {town}'s homes to fibre within {few} months.",
    ],
    "{count} Trees to Take Root in {town}": [
        "{count} oak and rowan saplings will be planted along {road} in {town} this {month}.",
        "Pupils from {school} are to plant {count} saplings around {town} on {day}.",
        "A gift from {firm} will pay for {count} saplings in {town}'s parks.",
    ],
}
