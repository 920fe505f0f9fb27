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

static pricing price_axis(const plait_box *cell, int axis)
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
static void sweep_axis(const kd_piece *pieces, int count, const pricing *prices, candidates *best)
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

/* Tries the first start and the last end in each bin, not the bins' own edges, so that planes land on walls and cut
 * empty space off exactly. Where starts and ends mingle in a bin, the counts err on the high side. */
static void bin_axis(const kd_piece *pieces, size_t count, const pricing *prices, candidates *best)
{
    int starts[BINS] = {0};
    int ends[BINS] = {0};
    _Alignas(lanes) float first_start[BINS];
    _Alignas(lanes) float last_end[BINS];
    for (int bin = 0; bin < BINS; bin++) {
        first_start[bin] = INFINITY;
        last_end[bin] = -INFINITY;
    }
    float scale = plait_min((BINS - 0.01f) / (prices->high - prices->low), 1e30f);
    for (const kd_piece *piece = pieces; piece < pieces + count; piece++) {
        float low = piece->box.min[prices->axis];
        float high = piece->box.max[prices->axis];
        int start = (int)((low - prices->low) * scale);
        int end = (int)((high - prices->low) * scale);
        starts[start]++;
        ends[end]++;
        first_start[start] = plait_min(first_start[start], low);
        last_end[end] = plait_max(last_end[end], high);
    }
    _Alignas(lanes) int belows[2][BINS];
    _Alignas(lanes) int aboves[2][BINS];
    int below = 0;
    int above = (int)count;
    for (int bin = 0; bin < BINS; bin++) {
        bool apart = last_end[bin] <= first_start[bin];
        belows[0][bin] = below;
        aboves[0][bin] = above - (apart && below ? ends[bin] : 0);
        aboves[1][bin] = above -= ends[bin];
        belows[1][bin] = below + (apart && above ? 0 : starts[bin]);
        below += starts[bin];
    }
    /* An empty bin's infinite places cost NaN or infinity, and are never chosen. */
    for (int bin = 0; bin < BINS; bin += LANES)
        for (int side = 0; side < 2; side++)
            try_planes(prices, *(const lanes *)&(side ? last_end : first_start)[bin],
                       *(const lane_words *)&belows[side][bin], *(const lane_words *)&aboves[side][bin], side == 0,
                       best);
}

kd_plane kd_choose_plane(const kd_piece *pieces, size_t count, const plait_box *cell)
{
    if (count == 0 || !isnormal(box_half_area(cell)))
        return (kd_plane){KD_LEAF};
    candidates best = {lanes_fill((float)count), .kinds = 2 * (int)KD_LEAF + (lane_words){0}};
    for (int axis = 0; axis < 3; axis++) {
        const pricing prices = price_axis(cell, axis);
        if (prices.high == prices.low)
            continue;
        if (count <= MOST_SWEPT)
            sweep_axis(pieces, (int)count, &prices, &best);
        else
            bin_axis(pieces, count, &prices, &best);
    }
    int least = 0;
    for (int lane = 1; lane < LANES; lane++)
        least = best.costs[lane] < best.costs[least] ? lane : least;
    return (kd_plane){best.kinds[least] / 2, best.places[least], best.kinds[least] % 2};
}

typedef struct corner {
    double xyz[3];
    bool made; /* by clipping */
} corner;

static corner crossing(const corner *from, const corner *to, int axis, double place)
{
    double share = (place - from->xyz[axis]) / (to->xyz[axis] - from->xyz[axis]);
    corner result = {.made = true};
    for (int other = 0; other < 3; other++)
        result.xyz[other] = from->xyz[other] + share * (to->xyz[other] - from->xyz[other]);
    result.xyz[axis] = place;
    return result;
}

/* Keeps what is on the side of the plane that `sign` gives. */
static int clip_polygon(const corner *corners, int count, int axis, double place, double sign, corner *kept)
{
    int kept_count = 0;
    for (int index = 0, before = count - 1; index < count && kept_count + 2 <= MOST_CORNERS; before = index++) {
        bool inside = sign * (corners[index].xyz[axis] - place) >= 0.0;
        if (inside != (sign * (corners[before].xyz[axis] - place) >= 0.0))
            kept[kept_count++] = crossing(&corners[before], &corners[index], axis, place);
        if (inside)
            kept[kept_count++] = corners[index];
    }
    return kept_count;
}

static void include_corner(plait_box *box, const corner *point, const double margins[3])
{
    for (int axis = 0; axis < 3; axis++) {
        double margin = point->made ? margins[axis] : 0.0;
        box->min[axis] = plait_min(box->min[axis], (float)(point->xyz[axis] - margin));
        box->max[axis] = plait_max(box->max[axis], (float)(point->xyz[axis] + margin));
    }
}

/* The ray's test moves an edge by a few roundings of the triangle's size, so whatever clipping makes gets a margin. */
void kd_cut_piece(const ray_triangle *triangle, const plait_box *box, kd_plane plane, plait_box parts[2])
{
    const plait_box whole = ray_triangle_box(triangle);
    corner buffers[2][MOST_CORNERS];
    corner *corners = buffers[0];
    double margins[3];
    int count = 3;
    for (int axis = 0; axis < 3; axis++) {
        margins[axis] = RAY_SLACK * ((double)whole.max[axis] - whole.min[axis]) +
                        0x1p-23 * plait_max(fabsf(box->min[axis]), fabsf(box->max[axis]));
        for (int index = 0; index < 3; index++) {
            corners[index].xyz[axis] = vector_at(triangle->rows[axis].corners, index);
            corners[index].made = false;
        }
    }
    for (int face = 0; face < 6; face++) {
        int axis = face / 2;
        double sign = face % 2 ? -1.0 : 1.0;
        double place = (face % 2 ? box->max[axis] : box->min[axis]) - sign * margins[axis];
        if (sign * ((face % 2 ? whole.max[axis] : whole.min[axis]) - place) >= 0.0)
            continue;
        corner *kept = buffers[corners == buffers[0]];
        count = clip_polygon(corners, count, axis, place, sign, kept);
        corners = kept;
    }
    parts[0] = parts[1] = box_empty();
    for (int index = 0, before = count - 1; index < count; before = index++) {
        bool upper = corners[index].xyz[plane.axis] > plane.place;
        include_corner(&parts[upper], &corners[index], margins);
        if (upper == (corners[before].xyz[plane.axis] > plane.place))
            continue;
        const corner point = crossing(&corners[before], &corners[index], plane.axis, plane.place);
        include_corner(&parts[0], &point, margins);
        include_corner(&parts[1], &point, margins);
    }
    parts[0] = box_intersect(parts[0], box);
    parts[1] = box_intersect(parts[1], box);
    parts[0].max[plane.axis] = plait_min(parts[0].max[plane.axis], plane.place);
    parts[1].min[plane.axis] = plait_max(parts[1].min[plane.axis], plane.place);
}
