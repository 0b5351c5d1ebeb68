"""Descriptions of the parameters that several models share."""

MODEL_TERMS = """
loss
    What each outcome costs: a :class:`~eprofits.metrics.Metric`, a metric's scorer with its values
    filled in, or an :class:`~eprofits.Economics`. By default it is the expected cost, and ``fit``
    takes ``tp_cost``, ``fp_cost``, ``fn_cost`` and ``tn_cost``.
pos_label
    The label of the class to target, such as ``"Yes"``. By default it is the label that sorts last,
    such as 1 or True.
n_jobs
    The number of threads. None means one, and -1 means one for each processor.
random_state
    The seed of the random choices. The same integer always gives the same result.
verbose
    Whether to show progress while training.
X
    The customers' features, as an array or a data frame with one row for each customer.
y
    Each customer's label, out of two classes. The class to target is the one that sorts last, such
    as 1, True or ``"Yes"``, unless ``pos_label`` names the other.
feature_names
    A name for each column of X. By default they are the names seen in ``fit``, or x0, x1 and so on.
groups
    The customer that each row belongs to. Pass it if a customer can have several rows, or the model
    will overfit.
**parameters
    Values for the parameters of ``loss``, by name. Each is one number, an array with a number for
    each row, or the name of a column of X. Unless the model has another loss, they are ``tp_cost``
    (targeting a churner), ``fp_cost`` (targeting a customer who would stay), ``fn_cost`` (missing a
    churner) and ``tn_cost`` (leaving alone a customer who stays). ``sample_weight`` and
    ``pos_label`` are also accepted.
**params
    The new value of each setting, by name.
"""


TREE_TERMS = """
criterion
    How a split is judged. ``"gini"`` and ``"entropy"`` (or ``"log_loss"``) separate the customers
    for whom targeting pays from the others, and weight each by the money at stake. ``"cost"`` uses
    the cost of the better action on each side, and tries up to 255 cut points for each feature.
max_depth
    The greatest number of splits between the root of a tree and a leaf. None sets no limit.
min_samples_split
    The fewest training rows that a node needs in order to be split. An integer is a number of rows,
    and a float is a share of them.
min_samples_leaf
    The fewest training rows that a leaf may hold. An integer is a number of rows, and a float is a
    share of them.
max_features
    How many features are tried at each split: an integer for a number, a float for a share,
    ``"sqrt"``, ``"log2"``, or None for all.
max_leaf_nodes
    The greatest number of leaves in a tree. None sets no limit.
min_impurity_decrease
    The least that a split must save per training row, as a share of the average money at stake per
    row. With None, a ``"cost"`` split must save something, and any other split is allowed.
ccp_alpha
    How hard a tree is pruned. A leaf is kept only if it saves this much per training row, as a
    share of the average money at stake per row. ``"auto"`` prunes harder when the gains are
    noisier, and None keeps every split.
"""


SEARCH_TERMS = """
loss
    What to optimise: any :class:`~eprofits.metrics.Metric`, a metric's scorer with its values
    filled in, or an :class:`~eprofits.Economics`. By default it is the profit at the best cut-off
    (:class:`~eprofits.metrics.EmpiricalMaxProfit`), and ``fit`` takes ``tp_cost``, ``fp_cost``,
    ``fn_cost`` and ``tn_cost``.
population_size
    The number of candidate models in each generation of the search.
max_iter
    The greatest number of generations. A search that reaches it gives a warning.
patience
    The search stops after this many generations without an improvement.
tolerance
    The smallest fall in the loss that counts as an improvement. A loss in money is measured as a
    share of the average money at stake per row.
"""
