"""The problems that are timed, each with the value of its objective at the optimum."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Row:
    name: str
    model: Literal["l2", "softmax", "l1", "squared", "hinge", "rbf"]
    data: str
    C: float
    optimum: float  # for "rbf", of the dual, summed over pairs of classes
    gamma: float | Literal["scale"] = "scale"

    @property
    def accuracy(self) -> float:
        """How near the optimum a run must end to count, relative."""
        return 1e-4 if self.model in ("hinge", "rbf") else 1e-6


TUNING = {
    row.name: row
    for row in [
        Row("l2-fashion", "l2", "fashion-binary", 1, 5365.1778),
        Row("l2-a9a", "l2", "a9a", 1, 10528.572),
        Row("l2-taiwan-raw", "l2", "taiwan-raw", 1, 13938.797),
        Row("l2-news", "l2", "news-binary", 10, 22492.022),
        Row("softmax-fashion", "softmax", "fashion-20k", 0.1, 804.15272),
        Row("softmax-covtype", "softmax", "covtype", 1, 10523.793),
        Row("softmax-news", "softmax", "news", 10, 57768.188),
        Row("l1-fashion", "l1", "fashion-binary", 0.1, 665.97429),
        Row("l1-news", "l1", "news-binary", 10, 19386.378),
        Row("l1-arcene", "l1", "arcene", 1, 23.769027),
        Row("squared-fashion", "squared", "fashion-binary", 1, 6454.2921),
        Row("squared-news", "squared", "news-binary", 1, 2021.1515),
        Row("hinge-a9a", "hinge", "a9a", 1, 11433.387),
        Row("hinge-fashion", "hinge", "fashion-binary", 1, 4789.4514),
        Row("hinge-news", "hinge", "news-binary", 1, 2661.9901),
        Row("rbf-a9a", "rbf", "a9a-dense", 1, 10725.851, gamma=0.05),
        Row("rbf-fashion-binary", "rbf", "fashion-20k-binary", 10, 6306.8989),
        Row("rbf-fashion", "rbf", "fashion-20k", 10, 39582.925),
        Row("rbf-skin", "rbf", "skin", 1, 1942.0449),
        Row("rbf-covtype", "rbf", "covtype", 100, 602435.44),
    ]
}

# These say how fast it is on data that it has not been tuned to. Time them, but never profile or tune on them.
REPORTING = {
    row.name: row
    for row in [
        Row("l2-sylva", "l2", "sylva", 1, 121.20368),
        Row("l2-hiva", "l2", "hiva", 1, 175.60226),
        Row("l2-fars", "l2", "fars", 1, 20891.359),
        Row("l2-spambase-raw", "l2", "spambase-raw", 100, 91116.015),
        Row("softmax-letter", "softmax", "letter", 1, 17066.284),
        Row("softmax-texture", "softmax", "texture", 100, 2333.4561),
        Row("softmax-kr-vs-k", "softmax", "kr-vs-k", 1, 52122.363),
        Row("softmax-splice", "softmax", "splice", 1, 224.57107),
        Row("l1-sylva", "l1", "sylva", 0.1, 31.119282),
        Row("l1-hiva", "l1", "hiva", 1, 325.24076),
        Row("l1-fars", "l1", "fars", 0.1, 2164.6269),
        Row("squared-fars", "squared", "fars", 1, 28396.523),
        Row("squared-ada-raw", "squared", "ada-raw", 1, 1764.8746),
        Row("hinge-spambase", "hinge", "spambase", 10, 8611.6987),
        Row("hinge-magic", "hinge", "magic", 1, 9118.8815),
        Row("hinge-hiva", "hinge", "hiva", 0.1, 16.51601),
        Row("rbf-magic", "rbf", "magic", 10, 53711.428),
        Row("rbf-letter", "rbf", "letter", 10, 45989.537),
        Row("rbf-sylva", "rbf", "sylva", 1, 373.00957),
        Row("rbf-optdigits", "rbf", "optdigits", 10, 1878.8405),
        Row("l2-fortunes", "l2", "fortunes-binary", 10, 37112.327),
        Row("softmax-fortunes", "softmax", "fortunes", 10, 106894.61),
        Row("l1-fortunes", "l1", "fortunes-binary", 10, 36320.747),
        Row("squared-fortunes", "squared", "fortunes-binary", 1, 4096.3112),
    ]
}

ROWS = TUNING | REPORTING
