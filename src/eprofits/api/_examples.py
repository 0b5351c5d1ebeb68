"""The example in the docstring of each command's function, which its result shares."""

_SCORED = """\
>>> import polars as pl
>>> import eprofits
>>> customers = eprofits.simulate_customers(600)
>>> scored = customers.with_columns(risk=0.8 / (1 + pl.col("tenure_months") / 12))
>>> study = eprofits.evaluate(scored, score="risk", calibrate=True, currency="$")
"""
_TODAY = '>>> today = scored.filter(churned="No").drop("churned")\n'
_PLAN = f"""{_SCORED}{_TODAY}\
>>> voucher = eprofits.Offer("voucher", cost=10, contact_cost=1, accept_rate=0.3)
>>> chosen = eprofits.plan(study, today, window=12, offers=voucher, max_contacts=80, control=0.2)
"""

OVERVIEW = """\
>>> import polars as pl
>>> import eprofits
>>> subscriptions = pl.DataFrame(
...     {
...         "customer_id": ["A", "B", "C"],
...         "start_date": ["2024-01-10", "2024-02-03", "2024-03-21"],
...         "end_date": ["2024-08-15", None, None],
...         "monthly_revenue": [20, 30, 50],
...     }
... )
>>> business = eprofits.overview(subscriptions, as_of="2024-12-31")
>>> business.active_customers, business.mrr
(2, 80.0)
>>> business.customers["state"].to_list()
['left', 'paying', 'paying']
"""
CHECK = """\
>>> import eprofits
>>> checked = eprofits.check(eprofits.simulate_customers(600))
>>> list(checked.to_dict()["excluded"])
['customer_id', 'cancel_reason']
>>> checked.save("settings.toml")
"""
PREPARE = """\
>>> import polars as pl
>>> import eprofits
>>> subscriptions = pl.DataFrame(
...     {
...         "customer_id": ["A", "B", "C"],
...         "start_date": ["2024-01-10", "2024-02-03", "2024-03-21"],
...         "end_date": ["2024-08-15", None, None],
...     }
... )
>>> prepared = eprofits.prepare(subscriptions, horizon=3, as_of="2024-12-31")
>>> prepared.table.filter("churned")["customer_id"].to_list()
['A', 'A', 'A']
"""
COMPARE = """\
>>> import eprofits
>>> customers = eprofits.simulate_customers(600)
>>> economics = eprofits.Economics(accept_rate=0.3)
>>> study = eprofits.compare(customers, models="logit", economics=economics, folds=2, jobs=1)
>>> study.winner
'logit'
>>> study.table.columns[:2]
['name', 'e_profits']
"""
EVALUATE = f"""{_SCORED}\
>>> list(study.baselines)
['nobody', 'everyone', 'simple_rule', 'perfect']
"""
PLAN = f"""{_PLAN}\
>>> len(chosen.contacts), len(chosen.control_group)
(80, 20)
"""
AUDIT = f"""{_PLAN}\
>>> left = pl.int_range(pl.len()) % 7 == 0  # in place of a later export
>>> assigned = pl.concat([chosen.contacts, chosen.control_group])
>>> outcomes = assigned.select("customer_id", churned=left)
>>> measured = eprofits.audit(chosen, outcomes).to_dict()
>>> measured["contacted"], list(measured["incremental_profit"])
(80, ['estimate', 'low', 'high'])
"""
CAMPAIGNS = f"""{_SCORED}{_TODAY}\
>>> note = eprofits.Offer("note", cost=0, contact_cost=1)
>>> chosen = eprofits.plan(study, today, offers=note, max_contacts=5, ledger="campaigns.db")
>>> eprofits.campaigns("campaigns.db")
<Campaigns: The ledger holds 1 campaign, with 5 contacts in all.>
"""
MONITOR = f"""{_SCORED}\
>>> eprofits.monitor(study, scored).decision
'keep'
"""
INIT = """\
>>> import numpy as np
>>> import polars as pl
>>> import eprofits
>>> rng = np.random.default_rng(0)
>>> start = np.datetime64("2023-01-01") + rng.integers(0, 730, 600)
>>> end = pl.Series(start + rng.geometric(1 / 500, 600))
>>> export = pl.DataFrame({"customer_id": range(600), "start_date": start, "mrr": 50})
>>> export = export.with_columns(end_date=pl.when(end.dt.year() < 2025).then(end))
>>> export.write_csv("subscriptions.csv")
>>> voucher = eprofits.Offer("voucher", cost=10, contact_cost=1)
>>> project = eprofits.init(
...     "subscriptions.csv", margin=0.5, budget=500, offers=voucher, models="logit", out="retention"
... )
>>> project.folder.name
'retention'
"""
UPDATE = f"""{INIT}\
>>> first = eprofits.update("retention", as_of="2024-12-31")
>>> again = eprofits.update("retention", as_of="2024-12-31")
>>> first.new_list, again.new_list, again.list == first.list
(True, False, True)
"""
LEARN = """\
>>> import numpy as np
>>> import eprofits
>>> rng = np.random.default_rng(0)
>>> offered = rng.random(400) < 0.5
>>> experiment = eprofits.simulate_customers(400).select("tenure_months", "monthly_revenue")
>>> experiment = experiment.with_columns(
...     group=np.where(offered, "voucher", "control"),
...     churned=rng.random(400) < np.where(offered, 0.2, 0.4),
... )
>>> learnt = eprofits.learn(experiment, arm="group", offers=eprofits.Offer("voucher", cost=10))
>>> learnt.policies["name"].to_list()[:2]
['nobody', 'everyone: voucher']
"""
