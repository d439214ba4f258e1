"""A table as LaTeX that needs only booktabs, and fits a page."""

import re
from collections.abc import Sequence

_SYMBOLS = {
    "−": "-", "≤": r"\leq", "≥": r"\geq", "α": r"\alpha", "β": r"\beta", "γ": r"\gamma",
    "μ": r"\mu", "Δ": r"\Delta",
}  # fmt: skip
_TEXT = (
    {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
        "–": "--", "\n": " ",
    }
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"${symbol}$" for character, symbol in _SYMBOLS.items()}
)  # fmt: skip
_LETTERS_A_LINE = 64
_GAP = 2  # letters
_ROWS_A_PAGE = 24


def latex_table(caption: str, columns: Sequence[str], cells: Sequence[Sequence[str]]) -> str:
    """A long table goes on in further ones, since a float cannot break over pages."""
    layout, lines = _layout([columns, *cells]), []
    ragged = r"\raggedright " if len(layout) > 1 else ""
    for start in range(0, len(cells), _ROWS_A_PAGE):
        head, *body = (
            " & ".join(rf"{ragged}{_escaped(cell)}" for cell in row) + r" \tabularnewline"
            for row in [columns, *cells[start : start + _ROWS_A_PAGE]]
        )
        lines += [
            r"\begin{table} % needs \usepackage{booktabs}",
            rf"\caption{{{'Continued. ' if start else ''}{_escaped(caption)}}}",
            *layout,
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _layout(rows: Sequence[Sequence[str]]) -> list[str]:
    """Where the columns are too wide, each gets a share of the line and its text wraps."""
    columns = list(zip(*rows, strict=True))
    widths = [max(map(len, column)) for column in columns]
    if sum(widths) + _GAP * len(widths) <= _LETTERS_A_LINE:
        return [rf"\begin{{tabular}}{{{'l' * len(widths)}}}"]
    words = [max(map(len, " ".join(column).split()), default=1) for column in columns]
    needs = [word + (width - word) / 8 + _GAP for word, width in zip(words, widths, strict=True)]
    shares = "".join(
        rf"p{{\dimexpr{need / sum(needs) * 0.99:.3f}\linewidth-2\tabcolsep}}" for need in needs
    )
    size = r"\footnotesize" if sum(needs) <= 1.2 * _LETTERS_A_LINE else r"\scriptsize"
    return [rf"{size}\setlength{{\tabcolsep}}{{2pt}}", rf"\begin{{tabular}}{{{shares}}}"]


def _escaped(text: str) -> str:
    return re.sub("(?s).", lambda match: _TEXT.get(match[0], match[0]), text)
