"""The shapes of history. Snapshots have a timeline of their own, and all others share one."""

from collections.abc import Mapping

from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._snapshot_schema import SnapshotSchema
from eprofits.data.history._subscription_schema import SubscriptionSchema


def schema_class(roles: Mapping[str, str]) -> type[HistorySchema]:
    return SnapshotSchema if "snapshot" in roles else SubscriptionSchema
