"""Tables for a paper. They need the booktabs package."""

import re

from tfblm.report.sections import Table, shown

_ESCAPES = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "\n": r"\newline{}",
    # At the start of a row, these would be read as part of the \\ before it.
    "[": "{[}",
    "*": "{*}",
}
_WRAP_FROM = 40


def escape(text: str) -> str:
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", text).translate(str.maketrans(_ESCAPES))
    return re.sub("-(?=-)", "-{}", text)


def tabular(table: Table) -> str:
    texts = [table.header, *([shown(cell) for cell in row] for row in table.rows)]
    widths = [
        max(len(line) for t in col for line in t.split("\n")) for col in zip(*texts, strict=True)
    ]
    columns = ""
    for i, (numeric, width) in enumerate(zip(table.numeric, widths, strict=True)):
        if width >= _WRAP_FROM or any("\n" in row[i] for row in texts):
            columns += rf"p{{{0.85 * width / sum(widths):.2f}\linewidth}}"
        else:
            columns += "r" if numeric else "l"
    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in texts)
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])
