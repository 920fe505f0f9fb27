/* Merges a cloud's splats, pair by pair, into a tree. Drawing needs no links: each node knows its own error and its
 * parent's, and is drawn while the error that the view allows lies between them. */
#pragma once

#include "formats/splat_cloud.h"

#include "base/radix_sort.h"

/* Some splats of a cloud, in the order in which they are to fill chunks. */
typedef struct splat_list {
    const splat_cloud *cloud;
    size_t count;
    sort_pair *order; /* the values index the cloud; with a hierarchy, the keys hold SPLAT_DETAIL_ERRORS */
    uint32_t *covers; /* for merged splats: SPLAT_DETAIL_COVER, indexed as the cloud is */
} splat_list;

/* `leaves` comes in spatial order, and is put in order of the level at which each leaves the picture. `merged` gets the
 * other nodes, which are kept in `storage`. The caller frees the arrays of all three, after a failure too. */
bool splat_hierarchy_build(splat_list *leaves, splat_list *merged, splat_cloud *storage, const plait_threads *threads,
                           plait_error *error);
