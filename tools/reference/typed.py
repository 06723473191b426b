"""Writes fixtures/tables/typed.parquet: a text column beside types that `isolab label` must give back unchanged."""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def main() -> None:
    columns = {
        "text": pa.array(["An oak.", None, "An elm."]),
        "price": pa.array([Decimal("1.50"), None, Decimal("-7.00")], pa.decimal128(9, 2)),
        "small": pa.array([1, -2, None], pa.int8()),
        "day": pa.array([0, 20000, None], pa.date32()),
        "tokyo": pa.array([0, 1, None], pa.timestamp("us", "Asia/Tokyo")),
        "wait": pa.array([5, None, 7], pa.duration("ms")),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "place": pa.array([{"x": 1}, None, {"x": 3}]),
        "tags": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int64())),
    }
    pq.write_table(pa.table(columns), Path(__file__).parents[2] / "fixtures/tables/typed.parquet", row_group_size=2)


if __name__ == "__main__":
    main()
