"""The `anyrig` model: a head finder, a network that weights cells, and calibrated intervals."""

from headforge.learning.trainer import Job, Outcome, claim_job, train_one
from headforge.studies.pose.train.finder import train_finder
from headforge.studies.pose.train.recipe import Training


def train_anyrig(job: Job[Training]) -> None:
    claim_job(job)
    train_one(job, _fit_finder)


def _fit_finder(job: Job[Training]) -> Outcome:
    arrays, history = train_finder(job)
    return Outcome(arrays=arrays, fitted={}, history=history)
