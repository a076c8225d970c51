/* gbcore: graph neighbourhoods, nearest neighbours and their feature rows, on CPU and CUDA.
 * base.h states the conventions that every call follows. */
#ifndef GBCORE_GBCORE_H
#define GBCORE_GBCORE_H

#include "gbcore/aggregate.h"
#include "gbcore/base.h"
#include "gbcore/context.h"
#include "gbcore/features.h"
#include "gbcore/graph.h"
#include "gbcore/knn.h"
#include "gbcore/loader.h"
#include "gbcore/memory.h"
#include "gbcore/points.h"
#include "gbcore/sample.h"
#include "gbcore/timed.h"
#include "gbcore/typed.h"
#include "gbcore/walk.h"

#endif
