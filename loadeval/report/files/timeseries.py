"""`timeseries.csv`: a row for each window, or for each minute of a long run."""

from collections.abc import Iterator

import numpy as np

from loadeval.analysis.series import Series
from loadeval.core.spreadsheet import BOM, text_row


def csv_lines(series: Series) -> Iterator[str]:
    columns = {name: series[name] for name in ("start_s", "end_s")} | series.columns
    for (owner, resource), gauge in series.gauges.items():
        parts = (f"{owner}:{resource}:{part}" for part in ("min", "mean", "max"))
        columns |= zip(parts, gauge.T, strict=True)
    yield BOM + text_row(columns)
    form = ",".join(["%.12g"] * len(columns)) + "\n"
    for row in np.column_stack(list(columns.values())).round(6):
        yield (form % tuple(row.tolist())).replace("nan", "")
