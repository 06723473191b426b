"""Writes fixtures/tables/times.parquet: one row with each of pyarrow's kinds of time."""

from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def main() -> None:
    moment = datetime.fromisoformat("2024-03-05 10:11:12")
    columns = {
        "ns": pa.array([moment], pa.timestamp("ns")),
        "ms": pa.array([moment + timedelta(milliseconds=500)], pa.timestamp("ms")),
        "utc": pa.array([moment], pa.timestamp("us", "UTC")),
        "tokyo": pa.array([moment], pa.timestamp("us", "Asia/Tokyo")),
        "clock": pa.array([moment.time()], pa.time64("ns")),
        "day": pa.array([moment.date()]),
        "wait": pa.array([timedelta(days=2)], pa.duration("ns")),
        "events": pa.array([[{"at": moment}]], pa.list_(pa.struct([("at", pa.timestamp("ns"))]))),
    }
    pq.write_table(pa.table(columns), Path(__file__).parents[2] / "fixtures/tables/times.parquet")


if __name__ == "__main__":
    main()
