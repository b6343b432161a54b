"""Redis as an earlier release left it."""

import base64
import json

import numpy as np
import pytest
import redis


def restore(site, samples):
    with redis.Redis.from_url(site.settings["redis"]["url"]) as client:
        for name, stored in json.loads((samples / "redis.json").read_text()).items():
            fields = {field: base64.b64decode(value) for field, value in stored["fields"].items()}
            for field in [field for field in fields if field.startswith("routes")]:
                fields[field] = fields[field].replace(b"rochelobe", site.namespace.encode())
            client.hset(f"{site.namespace}:{name}", mapping=fields)
            if stored["expires"]:
                client.expire(f"{site.namespace}:{name}", 86400)


def meaning_of(entry):
    found = {"kind": entry.key.kind, "survey": entry.key.survey, "pending": sorted(entry.pending_tags)}
    found |= {field: getattr(entry.decision, field) for field in ("revision", "label", "period_days", "filters")}
    if curve := entry.curve:
        found |= {"epochs": len(entry.history.epochs), "limits": int(curve.is_limit.sum())}
        for column in ("mjd", "flux_njy", "flux_err_njy"):
            found[f"mean_{column}"] = pytest.approx(np.nanmean(getattr(curve, column)), rel=1e-11)
    return found
