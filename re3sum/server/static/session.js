// State that survives a reload. It stays in this tab's sessionStorage, never in a URL or a cookie.

export const loadState = (key) => JSON.parse(sessionStorage.getItem(`re3sum:${key}`));

export function saveState(key, value) {
  try {
    sessionStorage.setItem(`re3sum:${key}`, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(`re3sum:${key}`); // `value` exceeds the quota, and the stored one is stale.
  }
}
