"""Writes this folder's files. It needs statsforecast and openpyxl, which prequent does not."""

from pathlib import Path

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, Naive, SeasonalNaive

HERE = Path(__file__).parent
PRODUCTS = {"Oat milk": 900, "Espresso beans": 300, "Crème fraîche": 120}
MONTHS = pd.date_range("2021-01-01", periods=60, freq="MS", name="Month")


def simulated_sales():
    rng = np.random.default_rng(1)
    season = 1 + 0.25 * np.sin(2 * np.pi * np.arange(len(MONTHS)) / 12)
    sold = {
        name: rng.poisson(size * season * rng.lognormal(0, 0.08, len(MONTHS)))
        for name, size in PRODUCTS.items()
    }
    return pd.DataFrame(sold, MONTHS)


def write_workbook(sales):
    """As people keep it: a title, a column for each product, and totals both ways."""
    sheet = sales.assign(Total=sales.sum(axis=1))
    sheet.loc["Total"] = sheet.sum()
    with pd.ExcelWriter(HERE / "sales.xlsx", engine="openpyxl") as book:
        sheet.to_excel(book, sheet_name="Sales", startrow=2)
        book.sheets["Sales"]["A1"] = "Monthly sales, in units"


def write_forecasts(sales):
    history = sales.rename_axis("ds").reset_index().melt("ds", None, "unique_id", "y")
    models = StatsForecast([AutoETS(12, "ANA"), SeasonalNaive(12), Naive()], freq="MS")
    asked = {"h": 2, "level": [80, 95]}
    past = models.cross_validation(df=history[history["ds"] < MONTHS[-1]], n_windows=18, **asked)
    past.to_csv(HERE / "cross-validation.csv", index=False, float_format="%.1f")
    ahead = models.forecast(df=history, **asked)
    ahead.to_csv(HERE / "forecast.csv", index=False, float_format="%.1f")


if __name__ == "__main__":
    write_workbook(simulated_sales())
    write_forecasts(simulated_sales())
