"""The page of Model Garden's keys that are harmless or unsupported here."""

from coldframe.configs.loading import garden_keys
from tools.pages.settings import as_code


def page() -> str:
    lines = [
        "# Model Garden's keys\n",
        "**Supported** keys are those in [Settings](settings.md): they have the same name and "
        "behaviour, but for the differences in [Coming from Model Garden](garden.md). "
        "`*` stands for any name.\n",
    ]
    kinds = {
        "Harmless: accepted, with one notice": [r for r in garden_keys.TABLE if r.allowed is None],
        "Unsupported: refused unless at the value shown": [
            r for r in garden_keys.TABLE if r.allowed
        ],
    }
    for title, rows in kinds.items():
        lines.append(f"## {title}\n\n| Key | Why |\n|---|---|")
        for row in rows:
            values = f": {' or '.join(map(as_code, row.allowed))}" if row.allowed else ""
            lines.append(f"| `{row.pattern}`{values} | {row.reason} |")
        lines.append("")
    names = ", ".join(f"`{name}`" for _, name in garden_keys.VARIANTS)
    return "\n".join([*lines, f"## Refused by name\n\n{names}. {garden_keys.BRIDGE}\n"])
