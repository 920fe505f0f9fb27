#include "formats/splat_cloud.h"

#include "base/memory.h"

#include <stdlib.h>

bool splat_cloud_allocate(splat_cloud *cloud, size_t count, int degree, plait_error *error)
{
    if (count > SPLAT_MAX_COUNT)
        return fail(error, "it has %zu splats, and the limit is %u; split or thin it", count, SPLAT_MAX_COUNT);
    cloud->count = count;
    cloud->degree = degree;
    cloud->splats = allocate_bulk(count, sizeof(splat), error);
    cloud->harmonics = allocate_bulk(count, (size_t)splat_term_count(degree) * 3 * sizeof(uint16_t), error);
    if (cloud->splats && cloud->harmonics)
        return true;
    splat_cloud_free(cloud);
    return false;
}

void splat_cloud_free(splat_cloud *cloud)
{
    free(cloud->splats);
    free(cloud->harmonics);
    *cloud = (splat_cloud){0};
}
