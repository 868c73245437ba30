"""The `pipeline` command. A subcommand loads its libraries only when it runs."""

import io
import logging
import sys
from typing import Any

import click

from re3sum.cli import archive, compare, data, report, run, score, serve, status, summarize, templates
from re3sum.errors import InputError
from re3sum.progress import log

_SIGINT_EXIT_CODE = 130


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


class _UsageError(click.ClickException):
    exit_code = 2


class _PipelineGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        handler, level = _StderrHandler(), log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _UsageError(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            raise _UsageError(
                f"{error.filename or 'A file'} could not be read or written: {error.strerror or error}. "
                "Check the path, its permissions and the free disk space, then run the command again."
            ) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Start the run again to resume it.", err=True)
            ctx.exit(_SIGINT_EXIT_CODE)
        finally:
            log.removeHandler(handler)
            log.setLevel(level)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_PipelineGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="re3sum")
def cli() -> None:
    """Summarise by precedent: retrieve the summaries of similar texts, rerank them and rewrite them.

    Start with `pipeline run --example`.
    """


for _command in (
    run.run,
    status.status,
    status.settings,
    summarize.summarize,
    templates.templates,
    compare.compare,
    report.report,
    serve.serve,
    score.score,
    archive.add,
    archive.remove,
    archive.export,
    archive.clean,
    data.data,
):
    cli.add_command(_command)


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream has a legacy code page on Windows.
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    cli(prog_name="pipeline")
