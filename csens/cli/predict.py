"""The predict command."""

from omegaconf import DictConfig

from csens.cli.app import launch, plain_errors
from csens.cli.options import PREDICT_DEFAULTS, PredictOptions, register_defaults


def main() -> None:
    register_defaults()
    with plain_errors():
        launch("predict", run_job, PREDICT_DEFAULTS)


@plain_errors()
def run_job(config: DictConfig) -> None:
    options = PredictOptions.parse(config)
    from csens.cli.predict_job import predict

    predict(options)
