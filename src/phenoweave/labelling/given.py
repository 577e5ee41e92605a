"""The labels that a user gave."""

def given_labels(cells, label, *, ignore=()):
    names = label.split("+") if isinstance(label, str) else list(label)
    labels = cells.obs[names].astype(object)
    labels = labels.astype(str).where(labels.notna(), None)
    return labels.where(~labels.isin(list(ignore)), None)
