#include "renderers/raytrace/kd_split.h"

#include "renderers/raytrace/ray_lanes.h"

/* Costs are in triangle tests. */
#define STEP_COST 1.0f
#define EMPTY_SIDE_FACTOR 0.85f /* favours cuts of empty space, whose gain shows only further down */

enum {
    MOST_SWEPT = 24, /* pieces; up to here, every plane that could be best is tried */
    BINS = 32,
    MOST_CORNERS = 12,
};

/* Prices the planes across one axis of a cell. */
typedef struct pricing {
    int axis;
    float low;
    float high;
    float cap; /* the areas of a cross section, and of the walls for each unit of length, over the cell's */
    float walls;
} pricing;

PLAIT_INLINE pricing price_axis(const plait_box *cell, int axis)
{
    float width = cell->max[(axis + 1) % 3] - cell->min[(axis + 1) % 3];
    float height = cell->max[(axis + 2) % 3] - cell->min[(axis + 2) % 3];
    float inverse = 1.0f / box_half_area(cell);
    return (pricing){axis, cell->min[axis], cell->max[axis], width * height * inverse, (width + height) * inverse};
}

/* The best plane so far, in each lane. */
typedef struct candidates {
    lanes costs;
    lanes places;
    lane_words kinds; /* twice the axis, and whether flat pieces go up */
} candidates;

PLAIT_INLINE lanes price_planes(const pricing *prices, lanes places, lane_words below, lane_words above)
{
    lanes cost = STEP_COST +
                 (prices->cap + prices->walls * (places - prices->low)) * __builtin_convertvector(below, lanes) +
                 (prices->cap + prices->walls * (prices->high - places)) * __builtin_convertvector(above, lanes);
    /* A plane on the cell's face helps only if it takes some pieces off into a flat cell. */
    lane_words useless = ((places <= prices->low) & (below == 0)) | ((places >= prices->high) & (above == 0));
    return lanes_select(useless, lanes_fill(INFINITY),
                        lanes_select((below == 0) | (above == 0), cost * EMPTY_SIDE_FACTOR, cost));
}

/* `below` and `above` count the pieces on each side. */
PLAIT_INLINE void try_planes(const pricing *prices, lanes places, lane_words below, lane_words above, bool flat_goes_up,
                             candidates *best)
{
    lanes costs = price_planes(prices, places, below, above);
    lane_words better = costs < best->costs;
    best->costs = lanes_min(costs, best->costs);
    best->places = lanes_select(better, places, best->places);
    best->kinds = (better & (2 * prices->axis + flat_goes_up)) | (~better & best->kinds);
}

/* Counts by brute force, which for so few is quicker than sorting. */
PLAIT_INLINE void sweep_axis(const kd_piece *pieces, int count, const pricing *prices, candidates *best)
{
    const int axis = prices->axis;
    for (int first = 0; first < count; first += LANES / 2) {
        lanes places;
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            const plait_box *box = &pieces[min_int(first + lane / 2, count - 1)].box;
            places[lane] = lane % 2 ? box->max[axis] : box->min[axis];
        }
        lane_words below = {0};
        lane_words above = {0};
        lane_words aside = {0};
        for (const kd_piece *piece = pieces; piece < pieces + count; piece++) {
            lane_words lower = piece->box.min[axis] < places;
            lane_words upper = piece->box.max[axis] > places;
            below -= lower;
            above -= upper;
            aside -= lower | upper;
        }
        lane_words flat = count - aside;
        try_planes(prices, places, below + flat, above, false, best);
        if (lanes_bits(flat != 0))
            try_planes(prices, places, below, above + flat, true, best);
    }
}

/* The pieces that start and that end in each slice of an axis. */
typedef struct bins {
    _Alignas(lanes) int starts[BINS];
    _Alignas(lanes) int ends[BINS];
    _Alignas(lanes) float first_start[BINS];
    _Alignas(lanes) float last_end[BINS];
} bins;

/* Neighbours fall in the same bins, so each waits for the one before. Three axes at once fill that time. */
static void fill_bins(const kd_piece *pieces, size_t count, const plait_box *cell, bins *restrict axes)
{
    float scales[3];
    for (int axis = 0; axis < 3; axis++) {
        scales[axis] = plait_min((BINS - 0.01f) / (cell->max[axis] - cell->min[axis]), 1e30f);
        UNROLL
        for (int bin = 0; bin < BINS; bin += LANES) {
            *(lane_words *)&axes[axis].starts[bin] = *(lane_words *)&axes[axis].ends[bin] = (lane_words){0};
            *(lanes *)&axes[axis].first_start[bin] = lanes_fill(INFINITY);
            *(lanes *)&axes[axis].last_end[bin] = lanes_fill(-INFINITY);
        }
    }
    for (const kd_piece *piece = pieces; piece < pieces + count; piece++) {
        UNROLL
        for (int axis = 0; axis < 3; axis++) {
            bins *own = &axes[axis];
            float low = piece->box.min[axis];
            float high = piece->box.max[axis];
            int start = (int)((low - cell->min[axis]) * scales[axis]);
            int end = (int)((high - cell->min[axis]) * scales[axis]);
            own->starts[start]++;
            own->ends[end]++;
            own->first_start[start] = plait_min(own->first_start[start], low);
            own->last_end[end] = plait_max(own->last_end[end], high);
        }
    }
}

/* Tries the first start and the last end in each bin, not the bins' own edges, so that planes land on walls and cut
 * empty space off exactly. Where starts and ends mingle in a bin, the counts err on the high side. */
PLAIT_INLINE void try_bins(const bins *own, size_t count, const pricing *prices, candidates *best)
{
    _Alignas(lanes) int belows[2][BINS];
    _Alignas(lanes) int aboves[2][BINS];
    int below = 0;
    int above = (int)count;
    for (int bin = 0; bin < BINS; bin++) {
        bool apart = own->last_end[bin] <= own->first_start[bin];
        belows[0][bin] = below;
        aboves[0][bin] = above - (apart && below ? own->ends[bin] : 0);
        aboves[1][bin] = above -= own->ends[bin];
        belows[1][bin] = below + (apart && above ? 0 : own->starts[bin]);
        below += own->starts[bin];
    }
    /* An empty bin's infinite places cost NaN or infinity, and are never chosen. */
    for (int bin = 0; bin < BINS; bin += LANES)
        for (int side = 0; side < 2; side++)
            try_planes(prices, *(const lanes *)&(side ? own->last_end : own->first_start)[bin],
                       *(const lane_words *)&belows[side][bin], *(const lane_words *)&aboves[side][bin], side == 0,
                       best);
}

PLAIT_INLINE kd_plane choose_plane(const kd_piece *pieces, size_t count, const plait_box *cell)
{
    if (!isnormal(box_half_area(cell)))
        return (kd_plane){KD_LEAF};
    candidates best = {lanes_fill((float)count), .kinds = 2 * (int)KD_LEAF + (lane_words){0}};
    bins axes[3];
    if (count > MOST_SWEPT)
        fill_bins(pieces, count, cell, axes);
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const pricing prices = price_axis(cell, axis);
        if (prices.high == prices.low)
            continue;
        if (count <= MOST_SWEPT)
            sweep_axis(pieces, (int)count, &prices, &best);
        else
            try_bins(&axes[axis], count, &prices, &best);
    }
    float cheapest = best.costs[0];
    for (int lane = 1; lane < LANES; lane++)
        cheapest = plait_min(best.costs[lane], cheapest);
    int least = __builtin_ctz(lanes_bits(best.costs == cheapest));
    return (kd_plane){best.kinds[least] / 2, best.places[least], best.kinds[least] % 2};
}

/* x, y and z, then 1 if clipping made it and otherwise 0. Which side of a plane a corner is on can't be predicted, so
 * every edge's crossing is worked out, and kept or not without a branch. */
typedef double corner __attribute__((vector_size(4 * sizeof(double))));
typedef int64_t corner_mask __attribute__((vector_size(sizeof(corner))));
typedef float quad __attribute__((vector_size(4 * sizeof(float))));

PLAIT_INLINE void find_crossing(const corner *from, const corner *to, int axis, double place, corner *result)
{
    static const corner_mask fixed[3] = {{-1, 0, 0, -1}, {0, -1, 0, -1}, {0, 0, -1, -1}};
    double share = (place - (*from)[axis]) / ((*to)[axis] - (*from)[axis]);
    *result = (corner)(((corner_mask)(*from + share * (*to - *from)) & ~fixed[axis]) |
                       ((corner_mask)(corner){place, place, place, 1.0} & fixed[axis]));
}

/* Keeps what is on the side of the plane that `sign` gives. */
PLAIT_INLINE int clip_polygon(const corner *corners, int count, int axis, double place, double sign, corner *kept)
{
    int kept_count = 0;
    for (int index = 0, before = count - 1; index < count && kept_count + 2 <= MOST_CORNERS; before = index++) {
        bool inside = sign * (corners[index][axis] - place) >= 0.0;
        find_crossing(&corners[before], &corners[index], axis, place, &kept[kept_count]);
        kept_count += inside != (sign * (corners[before][axis] - place) >= 0.0);
        kept[kept_count] = corners[index];
        kept_count += inside;
    }
    return kept_count;
}

typedef struct quad_box {
    quad min;
    quad max;
} quad_box;

PLAIT_INLINE void include_corner(quad_box *box, const corner *point, const corner *margins)
{
    const corner margin = (*point)[3] * *margins;
    const quad low = __builtin_convertvector(*point - margin, quad);
    const quad high = __builtin_convertvector(*point + margin, quad);
#ifdef __SSE2__
    *box = (quad_box){_mm_min_ps(box->min, low), _mm_max_ps(box->max, high)};
#else
    *box = (quad_box){lanes_min(box->min, low), lanes_max(box->max, high)};
#endif
}

/* The boxes of a piece's lower and upper parts. Either may come out empty. The ray's test moves an edge by a few
 * roundings of the triangle's size, so whatever clipping makes gets a margin. */
PLAIT_INLINE void cut_piece(const ray_triangle *triangle, const plait_box *box, const plait_box *cell, kd_plane plane,
                            plait_box parts[2])
{
    const plait_box whole = ray_triangle_box(triangle);
    corner buffers[2][MOST_CORNERS];
    double places[6];
    double sizes[3];
    unsigned faces = 0;
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        sizes[axis] = RAY_SLACK * ((double)whole.max[axis] - whole.min[axis]) +
                      0x1p-23 * plait_max(fabsf(box->min[axis]), fabsf(box->max[axis]));
        places[2 * axis] = box->min[axis] - sizes[axis];
        places[2 * axis + 1] = box->max[axis] + sizes[axis];
        /* The piece is the triangle's part in the cell, so only those of the cell's faces that it touches bound it. */
        bool low = (whole.min[axis] < places[2 * axis]) & (box->min[axis] <= cell->min[axis]);
        bool high = (whole.max[axis] > places[2 * axis + 1]) & (box->max[axis] >= cell->max[axis]);
        faces |= (unsigned)(low | high << 1) << 2 * axis;
        buffers[0][axis] =
            (corner){vector_at(triangle->rows[0].corners, axis), vector_at(triangle->rows[1].corners, axis),
                     vector_at(triangle->rows[2].corners, axis)};
    }
    const corner margins = {sizes[0], sizes[1], sizes[2]};
    int count = 3;
    int latest = 0;
    for (; faces; faces &= faces - 1, latest ^= 1) {
        int face = __builtin_ctz(faces);
        count = clip_polygon(buffers[latest], count, face / 2, places[face], 1 - face % 2 * 2, buffers[latest ^ 1]);
    }
    const corner *corners = buffers[latest];
    const quad_box empty = {INFINITY - (quad){0}, -INFINITY - (quad){0}};
    quad_box boxes[2] = {empty, empty};
    quad_box crossings = empty;
    uint32_t uppers = 0;
    for (int index = 0; index < count; index++) {
        bool upper = corners[index][plane.axis] > plane.place;
        uppers |= (uint32_t)upper << index;
        include_corner(&boxes[upper], &corners[index], &margins);
    }
    uint32_t befores = (uppers << 1 | uppers << 1 >> count) & ((1u << count) - 1);
    for (uint32_t crossed = uppers ^ befores; crossed; crossed &= crossed - 1) {
        int index = __builtin_ctz(crossed);
        corner point;
        find_crossing(&corners[(index ? index : count) - 1], &corners[index], plane.axis, plane.place, &point);
        include_corner(&crossings, &point, &margins);
    }
    plait_box cut[2] = {*box, *box};
    cut[0].max[plane.axis] = cut[1].min[plane.axis] = plane.place;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < 3; axis++) {
            parts[side].min[axis] =
                plait_max(plait_min(boxes[side].min[axis], crossings.min[axis]), cut[side].min[axis]);
            parts[side].max[axis] =
                plait_min(plait_max(boxes[side].max[axis], crossings.max[axis]), cut[side].max[axis]);
        }
}

kd_plane SIMD_NAME(kd_split)(const ray_triangle *triangles, const plait_box *cell, kd_piece *pieces, size_t count,
                             kd_piece *uppers, size_t counts[2])
{
    const kd_plane plane = choose_plane(pieces, count, cell);
    kd_piece *lower = pieces;
    kd_piece *upper = uppers;
    for (const kd_piece *next = pieces; plane.axis != KD_LEAF && next < pieces + count; next++) {
        bool below = next->box.min[plane.axis] < plane.place;
        bool above = next->box.max[plane.axis] > plane.place;
        if (below & above) {
            plait_box parts[2];
            uint32_t triangle = next->triangle;
            cut_piece(&triangles[triangle], &next->box, cell, plane, parts);
            *lower = (kd_piece){parts[0], triangle};
            *upper = (kd_piece){parts[1], triangle};
            lower += !box_is_empty(&parts[0]);
            upper += !box_is_empty(&parts[1]);
            continue;
        }
        above |= !below & plane.flat_goes_up;
        const kd_piece moved = *next;
        *lower = *upper = moved;
        lower += !above;
        upper += above;
    }
    counts[0] = (size_t)(lower - pieces);
    counts[1] = (size_t)(upper - uppers);
    return plane;
}
