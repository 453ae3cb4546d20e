"""The recommend command's options."""

from dataclasses import dataclass
from typing import Self

from omegaconf import DictConfig

from csens._runtime.options import NONE, check_options, option
from csens.advisor.choices import Request
from csens.cli.options import PATH, Hardware, Source, defaults, pick, plain
from csens.data.options import ReadOptions


@dataclass(frozen=True)
class RecommendOptions:
    request: Request
    hardware: Hardware
    source: Source
    meta_data: str | None = option(None, PATH | NONE)

    @classmethod
    def parse(cls, config: DictConfig) -> Self:
        given = plain(config, RECOMMEND_DEFAULTS)
        request, hardware = Request(**pick(given, Request)), Hardware(**pick(given, Hardware))
        options = cls(request, hardware, Source.parse(given), **pick(given, cls))
        check_options(options)
        return options


RECOMMEND_DEFAULTS = {
    **defaults(Source),
    **defaults(RecommendOptions),
    **defaults(Request),
    **defaults(Hardware),
    "read": defaults(ReadOptions),
}
