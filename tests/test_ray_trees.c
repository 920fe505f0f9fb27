/* Trees and their walks, against brute force and against double precision. */
#include "rays/ray_stage.h"
#include "support/ray_scenes.h"

#include "base/thread_pool.h"
#include "renderers/raytrace/ray_sift.h"
#include "renderers/raytrace/raytrace_asset.h"

#define PLAIN MESH_WITH("{}")
#define BOTH_TREES "{\"mode\": \"path\"}"

enum {
    HARD_RAYS = 2501, /* not whole packets */
};

static vector3 random_point(uint64_t *seed, float size)
{
    float x = random_between(seed, -size, size);
    float y = random_between(seed, -size, size);
    return vector_make(x, y, random_between(seed, -size, size));
}

/* Of every size, with slivers, copies, collapsed ones and ones in shared planes. */
static test_soup tangled_soup(int count)
{
    test_soup soup = closed_soup(2, 0.0f);
    uint64_t seed = 5;
    for (int index = 0; index < count; index++) {
        vector3 a = random_point(&seed, 1.0f);
        vector3 b = vector_add(a, random_point(&seed, index % 10 ? 0.2f : 1.5f));
        vector3 c = vector_add(a, random_point(&seed, index % 3 ? 0.2f : 1e-4f));
        if (index % 4 == 0)
            a.y = b.y = c.y = 0.25f * rintf(4.0f * a.y);
        add_triangle(&soup, a, b, index % 23 ? c : b);
        if (index % 17 == 0)
            add_triangle(&soup, a, b, c);
    }
    return soup;
}

/* The renderer's own loops on each instruction set, then the shared walk with each stack; in each grouping. */
static bool choose_way(ray_stage *stage, int number, ray_way *way)
{
    static const int stack_sizes[] = {0, 1, 3, KD_MOST_DEPTH};
    int drawn = device_is_cpu(stage->own) ? (int)stage->seen->simd + 1 : 1;
    int kind = number / 6;
    *way = (ray_way){kind < drawn ? RAYS_AS_DRAWN : RAYS_WALKED, number % 3, number / 3 % 2};
    stage->simd = kind < drawn ? (plait_simd)kind : stage->seen->simd;
    if (kind >= drawn + COUNT_OF(stack_sizes))
        return false;
    way->stack_size = kind < drawn ? 0 : stack_sizes[kind - drawn];
    return true;
}

/* Rays at random cross no edge, so there the nearest crossing is the answer. */
static void assert_matches_double_precision(const ray_stage *host, ray_list list, const ray_hit *hits)
{
    size_t count;
    ray_triangle *triangles = ray_stage_triangles(host, &count);
    for (uint32_t index = 0; index < list.count; index += RAY_HARD_KINDS) {
        ray_crossing nearest = {list.rays[index].far, .cosine = 1.0};
        for (size_t next = 0; next < count; next++) {
            ray_crossing crossing = ray_cross_exactly(&list.rays[index], &triangles[next]);
            nearest = crossing.inside > 0.0 && crossing.distance > 0.0 && crossing.distance < nearest.distance
                          ? crossing
                          : nearest;
        }
        assert_near(hits[index].distance, nearest.distance, 1e-5 * fmax(1.0, 0.1 / nearest.cosine));
    }
    free(triangles);
}

/* Destroys the scene. Under a rotation, each loop may round a ray in its own way, so only those at random must agree.
 */
static void assert_all_ways_agree(plait_scene *scene, const char *name, double time, bool rotated)
{
    ray_stage host;
    ray_stage stage;
    ray_stage_open(&host, scene, "cpu", time);
    ray_stage_open(&stage, scene, name, time);
    ray_list list = ray_stage_hard_rays(&host, HARD_RAYS);
    for (uint32_t index = 0; index < list.count; index += 7)
        list.rays[index].far = (float)(index % 3);
    ray_hit *expected = ray_stage_trace(&stage, list, (ray_way){RAYS_BRUTE}, 1);
    assert_matches_double_precision(&host, list, expected);
    ray_way way;
    for (int number = 0; choose_way(&stage, number, &way); number++) {
        ray_hit *hits = ray_stage_trace(&stage, list, way, 1);
        int found = 0;
        for (uint32_t index = 0; index < list.count; index += rotated ? RAY_HARD_KINDS : 1) {
            found += hits[index].number != RAY_NO_HIT;
            if (way.any_hit ? (hits[index].number == RAY_NO_HIT) != (expected[index].number == RAY_NO_HIT)
                            : !ray_hits_agree(hits[index], expected[index]))
                fail_msg("in way %d, ray %u hits at %.9g, not %.9g", number, index, hits[index].distance,
                         expected[index].distance);
        }
        assert_true(found > 50);
        free(hits);
    }
    free(expected);
    free(list.rays);
    ray_stage_close(&stage);
    ray_stage_close(&host);
    plait_scene_destroy(scene);
}

static void every_walk_finds_what_brute_force_does(void **state)
{
    const char *name = device_under_test(state);
    assert_all_ways_agree(traced_scene(soup_file("a.glb", PLAIN, tangled_soup(500), NULL), BOTH_TREES), name, 0.0,
                          false);
    assert_all_ways_agree(traced_scene(soup_file("b.glb", PLAIN, closed_soup(6, 1.0f), NULL), "{}"), name, 0.0, false);
    assert_all_ways_agree(traced_scene(soup_file("c.glb", PLAIN, square_soup(), NULL), BOTH_TREES), name, 0.0, false);
}

static void instances_and_deforming_parts_move(void **state)
{
    const char *name = device_under_test(state);
    test_soup soup = closed_soup(3, 0.5f);
    vector3 deltas[12 * 3 * 9];
    uint64_t seed = 2;
    for (int index = 0; index < COUNT_OF(deltas); index++)
        deltas[index] = random_point(&seed, 0.3f);
    test_path path = soup_file("moving.glb",
                               "'nodes':[{'mesh':0,'scale':[-0.5,0.3,0.4]},{'children':[2]},{'mesh':0,'scale':[0.6,0.6,"
                               "-0.2]},{'mesh':1,'translation':[0,1,0]}],"
                               "'meshes':[{'primitives':[{'attributes':{'POSITION':0}}]},{'primitives':[{'attributes':{"
                               "'POSITION':0},'targets':[{'POSITION':1}]}]}],"
                               "'animations':[{'samplers':[{'input':2,'output':3},{'input':2,'output':2}],'channels':[{"
                               "'sampler':0,'target':{'node':1,'path':'translation'}},"
                               "{'sampler':1,'target':{'node':3,'path':'weights'}}]}]",
                               soup,
                               (test_accessor[]){{"VEC3", COUNT_OF(deltas), &deltas->x},
                                                 {"SCALAR", 2, (float[]){0, 1}},
                                                 {"VEC3", 2, (float[]){0, 0, 0, 2, -1, 0}},
                                                 {0}});
    for (int deforms = 0; deforms < 2; deforms++) {
        plait_scene *scene = empty_scene();
        add_traced(scene, deforms ? path : soup_file("a.glb", PLAIN, tangled_soup(50), NULL), BOTH_TREES,
                   (plait_placement){{1, 0, 0}, {0.5f, 0.1f, -0.7f, 0.5f}});
        for (int copy = 0; copy < 4; copy++)
            add_traced(scene, soup_file("b.glb", PLAIN, closed_soup(2, 1.0f), NULL), "{}",
                       (plait_placement){{(float)copy - 2.0f, 0.5f, 0}, {0, 0.6f, 0, 0.8f}, {0.7f, 0.5f, 1}});
        assert_all_ways_agree(scene, name, 0.7, true);
    }
}

static void no_ray_leaks_from_a_closed_mesh(void **state)
{
    const char *name = device_under_test(state);
    for (int round = 0; round < 2; round++) {
        plait_scene *scene = empty_scene();
        const plait_placement turned = {{0.1f, 0, 0}, {0.5f, 0.1f, -0.7f, 0.5f}};
        add_traced(scene, soup_file("closed.glb", PLAIN, closed_soup(round ? 30 : 60, (float)round), NULL), BOTH_TREES,
                   round ? turned : (plait_placement){0});
        ray_stage stage;
        ray_stage_open(&stage, scene, "cpu", 0.0);
        ray_list list = ray_stage_hard_rays(&stage, 250000);
        ray_stage_close(&stage);
        uint32_t inside = 0;
        for (uint32_t index = 0; index < list.count; index++)
            if (vector_length(list.rays[index].origin) < 0.88f)
                list.rays[inside++] = list.rays[index];
        list.count = inside;
        assert_true(inside > 15000);
        ray_stage_open(&stage, scene, name, 0.0);
        for (int way = 0; way < 4; way++) {
            ray_hit *hits = ray_stage_trace(
                &stage, list, (ray_way){way == 3 ? RAYS_WALKED : RAYS_AS_DRAWN, way % 3, .stack_size = 3}, 1);
            for (uint32_t index = 0; index < list.count; index++)
                assert_int_not_equal(hits[index].number, RAY_NO_HIT);
            free(hits);
        }
        free(list.rays);
        ray_stage_close(&stage);
        plait_scene_destroy(scene);
    }
}

/* The CPU takes eight rays into a wide tree at once, and these must neither enter it nor disturb the others. */
static void rays_that_are_not_finite_hit_nothing_in_a_stream(void **state)
{
    (void)state;
    plait_scene *scene = traced_scene(soup_file("a.glb", PLAIN, closed_soup(2, 0.0f), NULL), BOTH_TREES);
    ray_stage stage;
    ray_stage_open(&stage, scene, "cpu", 0.0);
    ray_query rays[75];
    uint64_t seed = 3;
    for (int index = 0; index < COUNT_OF(rays); index++)
        rays[index] = (ray_query){{index % 3 ? 0.0f : index % 2 ? NAN : INFINITY}, RAY_FAR, random_point(&seed, 1.0f)};
    ray_hit *hits = ray_stage_trace(&stage, (ray_list){rays, COUNT_OF(rays)}, (ray_way){0}, 1);
    for (int index = 0; index < COUNT_OF(rays); index++)
        assert_int_equal(hits[index].number == RAY_NO_HIT, index % 3 == 0);
    free(hits);
    ray_stage_close(&stage);
    plait_scene_destroy(scene);
}

static void a_longer_stack_visits_fewer_nodes(void **state)
{
    (void)state;
    static const int stack_sizes[] = {0, 1, 3, KD_MOST_DEPTH};
    plait_scene *scene = traced_scene(soup_file("a.glb", PLAIN, tangled_soup(2000), NULL), "{}");
    ray_stage stage;
    ray_stage_open(&stage, scene, "cpu", 0.0);
    ray_list list = ray_stage_hard_rays(&stage, HARD_RAYS);
    ray_totals before = {0};
    for (int index = 0; index < COUNT_OF(stack_sizes); index++) {
        free(ray_stage_trace(&stage, list, (ray_way){RAYS_WALKED, .stack_size = stack_sizes[index]}, 1));
        assert_true(index == 0 || (stage.totals.nodes < before.nodes && stage.totals.triangles == before.triangles));
        before = stage.totals;
    }
    assert_true(before.triangles < 30 * HARD_RAYS);
    free(list.rays);
    ray_stage_close(&stage);
    plait_scene_destroy(scene);
}

static kd_tree build_tree(const ray_triangle *triangles, size_t count, int thread_count)
{
    plait_error error;
    kd_tree tree;
    plait_threads *threads = thread_pool_create(thread_count, &error);
    assert_ok(threads && kd_tree_build(&tree, triangles, count, threads, &error), error);
    thread_pool_destroy(threads);
    return tree;
}

/* Checks that it holds each triangle once, and returns the area of its boxes. Their tags must be their indices. */
static double wide_tree_area(const ray_triangle *triangles, size_t count, bool improves)
{
    plait_error error;
    wide_tree tree;
    assert_ok(wide_tree_build(&tree, triangles, count, improves, &one_thread, &error), error);
    uint8_t *seen = calloc(count, 1);
    for (size_t index = 0; index < (size_t)WIDE * tree.leaf_count; index++)
        if (tree.leaves[index / WIDE].tags[index % WIDE] != WIDE_NO_TAG)
            seen[tree.leaves[index / WIDE].tags[index % WIDE]]++;
    for (size_t index = 0; index < count; index++)
        assert_int_equal(seen[index], 1);
    double area = 0.0;
    for (const wide_node *node = tree.nodes; node < tree.nodes + tree.node_count; node++)
        for (int slot = 0; slot < WIDE && node->children[slot] != WIDE_NO_CHILD; slot++) {
            plait_box box;
            for (int axis = 0; axis < 3; axis++) {
                box.min[axis] = node->planes[axis][0][slot];
                box.max[axis] = node->planes[axis][1][slot];
            }
            area += box_half_area(&box);
        }
    free(seen);
    wide_tree_free(&tree);
    return area;
}

/* Boxes of every size and shape, as in a furnished room. */
static void improving_a_wide_tree_lowers_its_area(void **state)
{
    (void)state;
    test_soup cube = closed_soup(1, 0.0f);
    const size_t count = 200 * cube.count / 3;
    ray_triangle *triangles = calloc(count, sizeof *triangles);
    uint64_t seed = 4;
    for (size_t index = 0; index < count;) {
        const vector3 place = random_point(&seed, 1.0f);
        const vector3 powers = random_point(&seed, 4.0f);
        const vector3 size = vector_scale(vector_make(exp2f(powers.x), exp2f(powers.y), exp2f(powers.z)), 0.05f);
        for (size_t first = 0; first < cube.count; first += 3, index++) {
            vector3 corners[3];
            for (size_t corner = 0; corner < 3; corner++)
                corners[corner] = vector_add(place, vector_multiply(cube.items[first + corner], size));
            triangles[index] = ray_triangle_of(corners[0], corners[1], corners[2], (uint32_t)index);
        }
    }
    assert_true(wide_tree_area(triangles, count, true) < 0.95 * wide_tree_area(triangles, count, false));
    for (size_t few = 1; few < 30; few++)
        wide_tree_area(triangles, few, true);
    free(triangles);
    free(cube.items);
}

/* Copies of one triangle, a fan of slivers, sheets across the whole box, sizes that halve again and again, and sizes
 * that overflow. */
static void hostile_triangles_take_bounded_memory_on_any_threads(void **state)
{
    (void)state;
    enum {
        COUNT = 9000
    };
    ray_triangle *triangles = calloc(COUNT, sizeof *triangles);
    for (int kind = 0; kind < 5; kind++) {
        uint64_t seed = 1;
        for (int index = 0; index < COUNT; index++) {
            float size = kind == 3 ? ldexpf(1.0f, -index % 120) : 1.0f;
            size = kind == 4 ? 1e38f : size;
            vector3 a = kind == 0 ? vector_make(1, 0, 0) : random_point(&seed, size);
            vector3 b = kind == 0   ? vector_make(0, 1, 0)
                        : kind == 1 ? vector_add(a, vector_fill(1e-3f))
                                    : random_point(&seed, size);
            triangles[index] = ray_triangle_of(
                a, b, kind == 2 ? random_point(&seed, 1.0f) : vector_make(0, 0, kind == 0), (uint32_t)index);
        }
        wide_tree_area(triangles, COUNT, true);
        kd_tree tree = build_tree(triangles, COUNT, 3);
        assert_in_range(tree.listed.count, COUNT, 160 * COUNT);
        assert_in_range(tree.nodes.count, 2, 320 * COUNT);
        if (kind == 3) {
            kd_tree again = build_tree(triangles, COUNT, 1);
            assert_int_equal(again.nodes.count, tree.nodes.count);
            assert_memory_equal(again.nodes.items, tree.nodes.items, tree.nodes.count * sizeof(kd_node));
            kd_tree_free(&again);
        }
        kd_tree_free(&tree);
    }
    free(triangles);
}

/* Small triangles, enough for many tasks, among which every 100th repeats an earlier one and every 150th is collapsed.
 */
static ray_triangle *scattered_triangles(size_t count)
{
    ray_triangle *triangles = calloc(count, sizeof *triangles);
    uint64_t seed = 7;
    for (size_t index = 0; index < count; index++) {
        const vector3 a = random_point(&seed, 1.0f);
        const vector3 b = index % 150 == 7 ? a : vector_add(a, random_point(&seed, 0.02f));
        triangles[index] = ray_triangle_of(a, b, vector_add(a, random_point(&seed, 0.02f)), 0);
        if (index % 100 == 99)
            triangles[index] = triangles[index - 1];
        triangles[index].rows[0].tag = (uint32_t)index;
    }
    return triangles;
}

static void large_trees_are_the_same_on_any_threads(void **state)
{
    (void)state;
    const size_t count = 5 * RAY_TRIANGLES_PER_TASK + 1;
    plait_error error;
    kd_tree kds[2];
    wide_tree wides[2];
    for (int turn = 0; turn < 2; turn++) {
        plait_threads *threads = thread_pool_create(turn ? 5 : 1, &error);
        ray_triangle *triangles = scattered_triangles(count);
        size_t kept = count;
        assert_ok(threads && ray_sift(triangles, &kept, threads, &error), error);
        size_t next = 0;
        for (size_t index = 0; index < count; index++)
            if (index % 150 != 7 && index % 100 != 99)
                assert_int_equal(triangles[next++].rows[0].tag, index);
        assert_int_equal(kept, next);
        assert_ok(kd_tree_build(&kds[turn], triangles, kept, threads, &error), error);
        assert_ok(wide_tree_build(&wides[turn], triangles, kept, true, threads, &error), error);
        thread_pool_destroy(threads);
        free(triangles);
    }
    assert_int_equal(kds[0].nodes.count, kds[1].nodes.count);
    assert_int_equal(kds[0].listed.count, kds[1].listed.count);
    assert_memory_equal(kds[0].nodes.items, kds[1].nodes.items, kds[0].nodes.count * sizeof(kd_node));
    assert_memory_equal(kds[0].listed.items, kds[1].listed.items, kds[0].listed.count * sizeof(uint32_t));
    assert_int_equal(wides[0].node_count, wides[1].node_count);
    assert_int_equal(wides[0].leaf_count, wides[1].leaf_count);
    assert_memory_equal(wides[0].nodes, wides[1].nodes, wides[0].node_count * sizeof(wide_node));
    assert_memory_equal(wides[0].leaves, wides[1].leaves, wides[0].leaf_count * sizeof(wide_leaf));
    for (int turn = 0; turn < 2; turn++) {
        kd_tree_free(&kds[turn]);
        wide_tree_free(&wides[turn]);
    }
}

static void copies_are_dropped_and_many_repeats_are_instanced(void **state)
{
    (void)state;
    test_soup soup = square_soup();
    for (int copy = 0; copy < 1000; copy++)
        add_triangle(&soup, soup.items[0], soup.items[1], soup.items[copy % 2 + 1]);
    plait_scene *scene = traced_scene(soup_file("copies.glb", PLAIN, soup, NULL), "{}");
    float places[300][3] = {{0}};
    for (int index = 0; index < COUNT_OF(places); index++)
        places[index][0] = 3.0f * (float)index;
    add_traced(
        scene,
        soup_file("many.glb",
                  "'nodes':[{'mesh':0,'extensions':{'EXT_mesh_gpu_instancing':{'attributes':{'TRANSLATION':1}}}}],"
                  "'meshes':[{'primitives':[{'attributes':{'POSITION':0}}]}]",
                  closed_soup(10, 1.0f), (test_accessor[]){{"VEC3", COUNT_OF(places), places[0]}, {0}}),
        "{}", (plait_placement){{0, 5, 0}});
    const raytrace_asset *copies = scene->elements.items[0].public.asset;
    const raytrace_asset *many = scene->elements.items[1].public.asset;
    assert_int_equal(copies->trees.items[RAYTRACE_FIXED_TREE].triangles.count, 2);
    assert_int_equal(many->trees.items[RAYTRACE_FIXED_TREE].triangles.count, 0);
    ray_stage stage;
    ray_stage_open(&stage, scene, "cpu", 0.0);
    ray_query down = {{600, 9, 0}, RAY_FAR, {0, -1, 0}};
    ray_hit *hit = ray_stage_trace(&stage, (ray_list){&down, 1}, (ray_way){0}, 1);
    assert_near(hit->distance, 3.0, 1e-5);
    free(hit);
    ray_stage_close(&stage);
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(every_walk_finds_what_brute_force_does),
        DEVICE_TESTS(instances_and_deforming_parts_move),
        DEVICE_TESTS(no_ray_leaks_from_a_closed_mesh),
        cmocka_unit_test(rays_that_are_not_finite_hit_nothing_in_a_stream),
        cmocka_unit_test(a_longer_stack_visits_fewer_nodes),
        cmocka_unit_test(improving_a_wide_tree_lowers_its_area),
        cmocka_unit_test(hostile_triangles_take_bounded_memory_on_any_threads),
        cmocka_unit_test(large_trees_are_the_same_on_any_threads),
        cmocka_unit_test(copies_are_dropped_and_many_repeats_are_instanced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
