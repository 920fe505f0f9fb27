/* A snapshot's density grid has megabytes in which any bits are valid, and finding its empty space takes far longer
 * than all the parsing. So a grid of one byte a cascade stands for a whole one, with only its middle occupied. */
#include "sandbox.h"

#include "formats/msgpack_values.h"
#include "renderers/nerf/nerf_occupancy.h"

#define MOST_CASCADES 8
#define CASCADE_BYTES (NGP_GRID_CELLS * sizeof(uint16_t))
#define MIDDLE_REACH 0.001f

static bool is_small;

bool read_bytes(const msgpack_object *map, const char *name, msgpack_object_bin *value, plait_error *error)
    ORIGINAL(packed_bytes);
bool read_small_grid(const msgpack_object *map, const char *name, msgpack_object_bin *value, plait_error *error)
    REPLACES(packed_bytes);
void build_occupancy(const ngp_snapshot *snapshot, const plait_threads *threads, uint8_t *clearances, plait_box *boxes)
    ORIGINAL(nerf_occupancy_build);
void occupy_middle(const ngp_snapshot *snapshot, const plait_threads *threads, uint8_t *clearances, plait_box *boxes)
    REPLACES(nerf_occupancy_build);

bool read_small_grid(const msgpack_object *map, const char *name, msgpack_object_bin *value, plait_error *error)
{
    static char zeros[MOST_CASCADES * CASCADE_BYTES];
    bool done = read_bytes(map, name, value, error);
    is_small = done && strcmp(name, "density_grid_binary") == 0 && value->size <= MOST_CASCADES;
    if (is_small) {
        value->size *= CASCADE_BYTES;
        value->ptr = zeros + sizeof zeros - value->size;
    }
    return done;
}

void occupy_middle(const ngp_snapshot *snapshot, const plait_threads *threads, uint8_t *clearances, plait_box *boxes)
{
    if (!is_small) {
        build_occupancy(snapshot, threads, clearances, boxes);
        return;
    }
    memset(clearances, 0, (size_t)snapshot->cascades * NGP_GRID_CELLS);
    for (int cascade = 0; cascade < snapshot->cascades; cascade++)
        boxes[cascade] =
            (plait_box){{-MIDDLE_REACH, -MIDDLE_REACH, -MIDDLE_REACH}, {MIDDLE_REACH, MIDDLE_REACH, MIDDLE_REACH}};
}
