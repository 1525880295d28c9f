"""`Model`, the library's front door."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from time import time as now
from typing import Any, Self

from msgspec.structs import replace

from foretree.answering.engine import Engine
from foretree.answering.local import LocalShards
from foretree.answering.onward import add_onward
from foretree.answering.popular import popular
from foretree.answering.requests import (
    Answer,
    Explanation,
    Request,
    Shelf,
    Visit,
    rank_request,
    request_for,
    shelf_request,
)
from foretree.answering.shelves.explanation import explain_shelf
from foretree.answering.trails import trails, with_trails
from foretree.catalogue.catalogue import Catalogue
from foretree.catalogue.entries import Loaded
from foretree.errors import InputError
from foretree.learning.training import Sessions, Trainer
from foretree.learning.tuner import OnlineTuner
from foretree.limits import DEFAULT_MAX_EVENTS, MAX_SHARDS
from foretree.mining.methods import Mining
from foretree.options import Options
from foretree.records import (
    Action,
    Batch,
    Item,
    Moment,
    Prediction,
    Record,
    check_item_list,
    checked,
    is_account,
    item_name,
)
from foretree.snapshots import models
from foretree.snapshots.directory import StateDirectory
from foretree.snapshots.format import Profile
from foretree.snapshots.restore import Generation
from foretree.store.shard import Shard, ShardStats
from foretree.store.store import Store


class Model(Mining):
    """Learns sessions and predicts the next item. Any thread may call any method.

    >>> model = Model().fit([["home", "shoes", "cart"], ["home", "shoes", "cart"], ["home", "faq"]])
    >>> model.predict(["home", "shoes"], k=1, exclude_seen=True)[0].item
    'cart'

    `min_visitors` is how many visitors must have seen an item before it is offered. Each shard
    keeps its newest `max_events` events, in at most `max_bytes`, and none older than `max_age`
    seconds. The catalogue refuses what would take it past `max_catalogue_bytes`. `frozen` stops the
    scorer's weights from learning. Other keywords are the scorer's own.
    """

    def __init__(
        self,
        scorer: str = "blend",
        shards: int = 1,
        *,
        min_visitors: int = 1,
        max_events: int = DEFAULT_MAX_EVENTS,
        max_age: float | timedelta | None = None,
        max_bytes: int | None = None,
        max_catalogue_bytes: int | None = None,
        frozen: bool = False,
        **scorer_options: Any,
    ) -> None:
        is_whole = hasattr(shards, "__index__") and not isinstance(shards, bool)
        if not is_whole or not 0 <= shards <= MAX_SHARDS:
            raise InputError(f"shards must be a whole number up to {MAX_SHARDS:,}, not {shards!r}")
        self.options = options = checked(
            Options,
            scorer=scorer,
            min_visitors=min_visitors,
            max_events=max_events,
            max_age=max_age,
            max_bytes=max_bytes,
            max_catalogue_bytes=max_catalogue_bytes,
            frozen=frozen,
            scorer_options=scorer_options,
        )
        self.scorer = options.make_scorer()
        self.store = Store(options.retention(), now, keeps_loaded=max_bytes is None)
        self.catalogue = Catalogue(self.store, options.catalogue_bytes())
        self.scorer.use(self.catalogue)
        self.tuner = OnlineTuner(self.store, self.scorer, adapt=not options.frozen)
        self.trainer = Trainer(self.store, self.tuner)
        self.own_shards = local = LocalShards(
            self.store, self.catalogue, self.scorer, options.min_visitors
        )
        self.engine = Engine(lambda: local)
        for number in range(shards):
            self.store.attach(str(number), Shard())

    def fit(self, sessions: Sessions) -> Self:
        """Add whole sessions, oldest first, to what is there: item lists, or `Batch`es of them."""
        self.trainer.fit(sessions)
        return self

    def add(
        self,
        items: Sequence[Item],
        session: Item | None = None,
        visitor: Item | None = None,
        time: Moment | None = None,
        id: Item | None = None,
        action: Action | list[Action] = "view",
        user: Item | None = None,
    ) -> None:
        """Extend the named session, else the visitor's open one. With neither, add a whole one."""
        check_item_list(type(items), "items")
        names = list(map(item_name, items))
        if not names:
            raise InputError("a record needs at least one item")
        self.trainer.add(
            checked(
                Record,
                items=names,
                session=session,
                visitor=visitor,
                time=time,
                id=id,
                action=action,
                user=user,
            )
        )

    def forget(self, visitor: Item, time: Moment | None = None, user: bool = False) -> int:
        """Erase a visitor, and drop their clicks up to `time`. Returns how many sessions left.

        With `user` the id is an account's, and every visitor that was seen with it is erased too.
        """
        name = item_name(visitor)
        record = checked(Record, forget=name, time=time, user=name if is_account(user) else None)
        return self.trainer.forget([record])

    def predict(
        self,
        items: Sequence[Item],
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
    ) -> list[Prediction]:
        """Up to `k` likely next items, best first. `exclude_seen` leaves out the query's own."""
        # The engine would only pass it on, having no trail to join and no fallback to add.
        return self.own_shards.predict_one(request_for(items, k, exclude, only, exclude_seen))

    def predict_many(
        self,
        queries: Iterable[Sequence[Item]],
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
    ) -> list[list[Prediction]]:
        """`predict` for each query, on every core."""
        request = request_for([], k, exclude, only, exclude_seen)
        return self.own_shards.predict_many(list(queries), [request.lists()], request.k)

    def popular(
        self,
        items: Sequence[Item] = (),
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
    ) -> list[Prediction]:
        """The most frequent items under the same filters, each scored by its share of events."""
        return popular(self.own_shards, [request_for(items, k, exclude, only, exclude_seen)])[0]

    def explain(
        self,
        items: Sequence[Item] = (),
        k: int = 3,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
        **shelf: Any,
    ) -> list[Explanation]:
        """`predict`, with the evidence and some stored sessions behind each prediction.

        With `shelf`, or any other keyword of `recommend`, it explains that shelf instead.
        """
        request = request_for(items, k, exclude, only, exclude_seen)
        if shelf:
            request = replace(shelf_request(items, k, exclude, **shelf), only=request.only)
        return self.explain_request(request)

    def explain_request(self, request: Request) -> list[Explanation]:
        """`explain`, for a request as the engine takes it."""
        if request.history or request.candidates is not None:
            raise InputError("only a prediction or a shelf can be explained")
        shards = self.own_shards
        (request,) = with_trails(shards, [request])
        if not request.is_shelf():
            return shards.explain(request)
        return explain_shelf(shards, request)

    def recommend(
        self,
        items: Collection[Item] = (),
        k: int = 10,
        shelf: Shelf = "next",
        visitor: Item | None = None,
        where: Mapping[str, Any] | None = None,
        exclude: Collection[Item] = (),
        boost: Sequence[Mapping[str, Any]] = (),
        pin: Sequence[Item] = (),
        distinct: str | None = None,
    ) -> list[Prediction]:
        """Fill a shelf: `k` items whenever `k` qualify, best first, and none of those given."""
        rules = {"where": where, "boost": boost, "pin": pin, "distinct": distinct}
        request = shelf_request(items, k, exclude, shelf=shelf, visitor=visitor, **rules)
        return self._answer(request).predictions

    def rank(
        self, candidates: Sequence[Item], items: Sequence[Item] = (), visitor: Item | None = None
    ) -> list[Prediction]:
        """Every candidate, best first for this trail and visitor. The given order is the prior."""
        return self._answer(rank_request(candidates, items, visitor)).predictions

    def history(self, visitor: Item) -> list[Visit]:
        """The visitor's stored sessions, oldest first, with their times and actions."""
        return self._answer(Request(visitor=item_name(visitor), history=True)).sessions or []

    def _answer(self, request: Request) -> Answer:
        (answer,) = self.engine.answer([request])
        if answer.error:
            raise InputError(answer.error)
        return answer

    def chance_of_going_on(self, items: Sequence[Item]) -> float:
        """That another click follows at all. Times a score, it is the chance that an item does."""
        check_item_list(type(items), "a query")
        add_onward(self.own_shards, [answer := Answer([], "none", list(items))])
        return answer.onward

    def trail(self, session: Item | None = None, visitor: Item | None = None) -> list[str]:
        """The items so far of the open session that `add` would extend."""
        return trails(self.own_shards, [Request(session=session, visitor=visitor)])[0]

    def set_items(self, items: Any) -> Loaded:
        """Add to the catalogue or update it, from objects or a table with an `item` column.

        An update changes only the attributes that it names. A bad entry is skipped with a
        warning, and the result says which and why.
        """
        loaded = self.catalogue.update(items)
        if loaded.skipped:
            warnings.warn(str(loaded), stacklevel=2)
        return loaded

    def set_available(self, items: Iterable[Item], available: bool) -> None:
        """Keep items out of every answer, or let them back in."""
        self.catalogue.set_available(items, available)

    def sessions(self) -> list[list[str]]:
        """Every stored session, shard after shard, each shard's oldest first."""
        return list(self.store.export().sessions())

    def stats(self) -> dict[str, ShardStats]:
        return self.store.stats(self.catalogue.nbytes + self.scorer.nbytes)

    def profile(self) -> Profile:
        """What a snapshot keeps besides the sessions."""
        with self.store.reading:
            return Profile(self.options, self.scorer.learned())

    def save(self, path: str | PathLike[str]) -> None:
        """Write a snapshot to the directory `path`, in place of the model that is there."""
        with StateDirectory(path).lock() as state:
            state.replace(self.store, self.profile(), self.catalogue)

    @classmethod
    def load(cls, path: str | PathLike[str], **changes: Any) -> Self:
        """Open what `save` or the service wrote. Keywords change the options it was saved with."""
        return cls._restored(StateDirectory(path).read(), changes)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the files of a snapshot, so it opens wherever a snapshot does."""
        return self._unpickled, (models.to_files(self.store, self.profile(), self.catalogue),)

    @classmethod
    def _unpickled(cls, files: models.Files) -> Self:
        return cls._restored(models.from_files(files), {})

    @classmethod
    def _restored(cls, saved: dict[str, Generation], changes: dict[str, Any]) -> Self:
        profile = models.profile_of(saved)
        model = cls(shards=0, **profile.options.keywords(changes))
        if model.options.scorer == profile.options.scorer:
            model.scorer.restore(profile.learned)
        models.fill(model.store, model.catalogue, saved)
        return model

    def _mined(self) -> Batch:
        return self.store.export()
