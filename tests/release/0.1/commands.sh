#!/usr/bin/env bash
# A user's command lines. It runs in an empty folder, with $PYTHON set.
set -euxo pipefail
gbcore() { "$PYTHON" -m gbcore "$@"; }
check() { "$PYTHON" -c "import gbcore; d = gbcore.open_dataset('$1'); assert $2"; }

printf '1,2\n2,0\n0,2\n' | gzip >edges.csv.gz
printf '0.5,1\n2,3\n4,5\n' >x.csv
printf '7\n8\n9\n' >y.csv
printf '2\n0\n' >train.txt
gbcore import edges.csv.gz plain --add-reverse --num-nodes 3 --memory 512M \
  --features x.csv --labels y.csv --edge-features w=y.csv --split train=train.txt
check plain 'd.graph.indices.tolist() == [2, 2, 2, 1, 0, 0]'
check plain 'd.features["x"][0].tolist() == [0.5, 1] and d.features["y"][:].ravel().tolist() == [7, 8, 9]'
check plain 'd.splits["train"].tolist() == [2, 0] and len(d.edge_features["w"]) == 6'

printf '! a note\nw;to;from\n0.5;b;a\n2;c;b\n' >named.txt
printf 'id\nc\nb\na\n' >nodes.txt
gbcore import named.txt plain --overwrite --quiet --ids string --nodes nodes.txt --header \
  --columns from,to,w --delimiter ';' --comments '!' --encoding latin-1
check plain 'list(d.node_ids) == ["c", "b", "a"] and d.graph.indices.tolist() == [1, 2]'
check plain 'd.edge_features["edge_weight"][:].tolist() == [0.5, 2]'

printf '900 40\n' >sparse.txt
gbcore import sparse.txt sparse --ids sparse --no-header
check sparse 'd.find_nodes([40, 900]).tolist() == [1, 0]'

gbcore --version
gbcore info
gbcore info plain
gbcore info plain/indices.npy
if gbcore info absent; then exit 1; fi
