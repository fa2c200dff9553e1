import click

from vance_inspect.cli import options
from vance_inspect.cli.output import painter, print_json, print_lines


@click.command(epilog=options.example("rules", "rules lease-lapsed"))
@click.argument("rule", required=False, shell_complete=options.complete_rule)
@options.output_format("text", "json", "markdown")
def command(rule: str | None, output: str) -> None:
    """List the rules, or explain one."""
    from vance_inspect.inspection.rulebook import RULES, rule_named
    from vance_inspect.report import rules

    chosen = [rule_named(rule)] if rule else list(RULES.values())
    if output == "json":
        keys = ("name", "level", "family", "summary", "effect", "fix")
        print_json({"rules": [{key: getattr(each, key) for key in keys} for each in chosen]})
    elif output == "markdown":
        print_lines(rules.section(chosen[0]) if rule else rules.reference())
    else:
        print_lines(rules.explanation(chosen[0], painter()) if rule else rules.listing(painter()))
