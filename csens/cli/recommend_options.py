"""The recommend command's options."""

from dataclasses import dataclass
from typing import Self

from omegaconf import DictConfig

from csens.advisor.choices import Request
from csens.cli.options import DATASET, PATH, TARGET, Hardware, defaults, pick, plain
from csens.data.options import ReadOptions
from csens.rules import NONE, check_options, option


@dataclass(frozen=True)
class RecommendOptions:
    request: Request
    hardware: Hardware
    read: ReadOptions
    dataset: str = option(None, DATASET)
    target: str | None = option(None, TARGET)
    meta_data: str | None = option(None, PATH | NONE)

    @classmethod
    def parse(cls, config: DictConfig) -> Self:
        given = plain(config, RECOMMEND_DEFAULTS)
        request, hardware = Request(**pick(given, Request)), Hardware(**pick(given, Hardware))
        options = cls(request, hardware, ReadOptions(**given["read"]), **pick(given, cls))
        check_options(options)
        return options


RECOMMEND_DEFAULTS = {
    **defaults(RecommendOptions),
    **defaults(Request),
    **defaults(Hardware),
    "read": defaults(ReadOptions),
}
