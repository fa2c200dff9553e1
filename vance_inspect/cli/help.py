"""The layout of `--help`: commands by job, and options by topic."""

import click

from vance_inspect.proxy.faults.fault import ACTIONS

_TOPICS = {
    "Which runs": "--list --only --prompt --allow-writes --slow --tries --jobs --budget --seed",
    "What fails": "--fail-on --ignore --require --forbid --baseline --timeout --deadline",
    "Report": "--format --output --headless --drift",
    "Faults (each may be repeated)": " ".join(f"--{name}" for name in ACTIONS),
    "Recording": "--record --out --force --redact --keep-body --webhook",
    "Reaching the Brain": "--to --header --upstream-proxy --client-cert --ca-cert --insecure "
    "--rewrite-host",
    "Logging in": "--project --token --user --tenant --guest --profile --allow-plaintext",
    "Listening": "--listen --allow-remote --tls-cert --tls-key --control",
}
_TOPIC_OF = {flag: topic for topic, flags in _TOPICS.items() for flag in flags.split()}
_OTHER = "Other options"


class CommandWithTopics(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {topic: [] for topic in (*_TOPICS, _OTHER)}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                topics = (_TOPIC_OF[flag] for flag in parameter.opts if flag in _TOPIC_OF)
                rows[next(topics, _OTHER)].append(row)
        write_sections(formatter, rows)


def write_sections(formatter: click.HelpFormatter, rows: dict[str, list[tuple[str, str]]]) -> None:
    for heading in filter(rows.get, rows):
        with formatter.section(heading):
            formatter.write_dl(rows[heading])
