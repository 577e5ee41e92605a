"""Labels for the reference: given ones, or derived from clusters and marker genes."""

from phenoweave.labelling.clusters import Clusters, cluster_cells, find_components, over_cluster

__all__ = ["Clusters", "cluster_cells", "find_components", "over_cluster"]
