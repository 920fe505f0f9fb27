#include "renderers/nerf/nerf_occupancy.h"

#include "base/geometry.h"

#define OCCUPIED_DENSITY 0.01f
#define HALF_INFINITY 0x7c00u

enum {
    SIZE = NGP_GRID_SIZE,
    SIZE_BITS = 7,
    CUBE_CELLS = 512,
    FAR = SIZE, /* a clearance that reaches past the cascade from anywhere */
};

_Static_assert(SIZE == 1 << SIZE_BITS, "a cell's offset is its coordinates' bits");

typedef struct occupancy_work {
    const ngp_snapshot *snapshot;
    float threshold;
    uint8_t *clearances;
    plait_box *boxes;
} occupancy_work;

/* Negative cells, which no camera saw, and NaN count as 0. */
static float cell_density(uint32_t half)
{
    return half < HALF_INFINITY ? plait_from_half(half) : half == HALF_INFINITY ? INFINITY : 0.0f;
}

static float find_threshold(const uint16_t *densities)
{
    const double enough = (double)OCCUPIED_DENSITY * NGP_GRID_CELLS;
    double sum = 0.0;
    for (size_t cell = 0; cell < NGP_GRID_CELLS && sum < enough; cell++)
        sum += cell_density(densities[cell]);
    return plait_min((float)(sum / NGP_GRID_CELLS), OCCUPIED_DENSITY);
}

static uint8_t *row_at(uint8_t *cascade, int y, int z)
{
    return cascade + (size_t)(z * SIZE + y) * SIZE;
}

/* Half floats that are not negative are in the order of their bits. */
static uint16_t first_half_above(float threshold)
{
    uint32_t half = plait_to_half(threshold);
    return (uint16_t)(half + (cell_density(half) <= threshold));
}

static size_t cell_offset(size_t morton_code)
{
    size_t offset = 0;
    for (int bit = 0; morton_code >> bit; bit++)
        offset |= (morton_code >> bit & 1) << (bit % 3 * SIZE_BITS + bit / 3);
    return offset;
}

/* The densities are along a Morton curve, so a run of them is a small cube. Most cubes are empty. */
static void mark_cells(void *context, int cascade, int thread)
{
    (void)thread;
    const occupancy_work *work = context;
    const uint16_t *densities = work->snapshot->densities + (size_t)cascade * NGP_GRID_CELLS;
    uint8_t *cells = memset(work->clearances + (size_t)cascade * NGP_GRID_CELLS, FAR, NGP_GRID_CELLS);
    const int16_t least = (int16_t)first_half_above(work->threshold);
    size_t offsets[CUBE_CELLS];
    for (size_t code = 0; code < CUBE_CELLS; code++)
        offsets[code] = cell_offset(code);
    for (size_t first = 0; first < NGP_GRID_CELLS; first += CUBE_CELLS) {
        uint8_t marks[CUBE_CELLS];
        uint8_t all = FAR;
        for (size_t code = 0; code < CUBE_CELLS; code++) {
            int16_t half = (int16_t)densities[first + code];
            all &= marks[code] = (half >= least) & (half <= (int16_t)HALF_INFINITY) ? 0 : FAR;
        }
        for (size_t code = 0, corner = all ? 0 : cell_offset(first); !all && code < CUBE_CELLS; code++)
            cells[corner + offsets[code]] = marks[code];
    }
}

/* With this, a jump that a coarse cascade allows is safe in the finer ones inside it. */
static void mark_parents(uint8_t *fine, uint8_t *coarse)
{
    for (int z = 0; z < SIZE; z++)
        for (int y = 0; y < SIZE; y++) {
            const uint8_t *row = row_at(fine, y, z);
            uint8_t *parents = row_at(coarse, y / 2 + SIZE / 4, z / 2 + SIZE / 4) + SIZE / 4;
            for (size_t x = 0; x < SIZE / 2; x++)
                parents[x] &= row[2 * x] & row[2 * x + 1];
        }
}

static plait_box box_of_cells(uint8_t *cells, int cascade)
{
    float cell_size = (float)(1 << cascade) / SIZE;
    plait_box box = box_empty();
    for (int z = 0; z < SIZE; z++)
        for (int y = 0; y < SIZE; y++) {
            const uint8_t *row = row_at(cells, y, z);
            const uint8_t *first = memchr(row, 0, SIZE);
            if (!first)
                continue;
            const uint8_t *last = memrchr(row, 0, SIZE);
            box_include(&box, (float[]){(float)(first - row), (float)y, (float)z});
            box_include(&box, (float[]){(float)(last - row + 1), (float)(y + 1), (float)(z + 1)});
        }
    for (int axis = 0; axis < 3; axis++) {
        box.min[axis] = (box.min[axis] - 0.5f * SIZE) * cell_size;
        box.max[axis] = (box.max[axis] - 0.5f * SIZE) * cell_size;
    }
    return box;
}

static uint8_t min_byte(uint8_t a, uint8_t b)
{
    return a < b ? a : b;
}

/* One half of a chessboard distance transform: each cell learns from its 13 neighbours that came earlier. */
static void sweep(uint8_t *cells, int step)
{
    static const int earlier_rows[4][2] = {{-1, 0}, {-1, -1}, {0, -1}, {1, -1}};
    int start = step > 0 ? 0 : SIZE - 1;
    for (int z = start; z >= 0 && z < SIZE; z += step)
        for (int y = start; y >= 0 && y < SIZE; y += step) {
            uint8_t nearest[SIZE + 2];
            memset(nearest, FAR, sizeof nearest);
            for (int index = 0; index < 4; index++) {
                int other_y = y + step * earlier_rows[index][0];
                int other_z = z + step * earlier_rows[index][1];
                if (other_y < 0 || other_y >= SIZE || other_z < 0 || other_z >= SIZE)
                    continue;
                const uint8_t *other = row_at(cells, other_y, other_z);
                for (int x = 0; x < SIZE; x++)
                    nearest[x + 1] = min_byte(nearest[x + 1], other[x]);
            }
            uint8_t *row = row_at(cells, y, z);
            for (int x = 0; x < SIZE; x++)
                row[x] = min_byte(row[x], min_byte(min_byte(nearest[x], nearest[x + 1]), nearest[x + 2]) + 1);
            int before = FAR;
            for (int x = start; x >= 0 && x < SIZE; x += step) {
                before = min_int(row[x], before + 1);
                row[x] = (uint8_t)before;
            }
        }
}

static void measure_clearances(void *context, int cascade, int thread)
{
    (void)thread;
    const occupancy_work *work = context;
    uint8_t *cells = work->clearances + (size_t)cascade * NGP_GRID_CELLS;
    work->boxes[cascade] = box_of_cells(cells, cascade);
    sweep(cells, 1);
    sweep(cells, -1);
}

void nerf_occupancy_build(const ngp_snapshot *snapshot, const plait_threads *threads, uint8_t *clearances,
                          plait_box *boxes)
{
    occupancy_work work = {snapshot, find_threshold(snapshot->densities), clearances, boxes};
    plait_parallel_for(threads, snapshot->cascades, mark_cells, &work);
    for (size_t cascade = 1; cascade < (size_t)snapshot->cascades; cascade++)
        mark_parents(clearances + (cascade - 1) * NGP_GRID_CELLS, clearances + cascade * NGP_GRID_CELLS);
    plait_parallel_for(threads, snapshot->cascades, measure_clearances, &work);
}
