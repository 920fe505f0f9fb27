/* Skeletons, clips and wearables. */
#include "support/crowd_scenes.h"

#include "renderers/crowd/crowd_device.h"
#include "renderers/crowd/crowd_renderer.h"
#include "scene/scene.h"

#include <sys/stat.h>

#define HALF_ROOT 0.70710678f
#define CHAIN(hips, spine, head)                                                                                       \
    "{'name':'" hips "','children':[1]},{'name':'" spine "','translation':[0,1,0],'children':[2]},"                    \
    "{'name':'" head "','translation':[0,1,0]}"
#define CLIP(name, node, keys)                                                                                         \
    "{'name':'" name "','samplers':[{'input':5,'output':" keys "}],'channels':[{'sampler':0,'target':{'node':" node    \
    ",'path':'rotation'}}]}"
#define CLIPS "'animations':[" CLIP("bend", "1", "6") "," CLIP("fall", "0", "7") "," CLIP("bow", "1", "7") "]"

/* A strip up the Y axis, two metres high, moved by `shift`. Its top follows the middle bone, and its waist both. */
static test_path write_strip(const char *name, const char *nodes, const char *material, float shift)
{
    static const int corners[12] = {0, 1, 3, 0, 3, 2, 2, 3, 5, 2, 5, 4};
    static const uint8_t texels[] = {255, 0, 0, 255, 0, 255, 0, 255, 0, 0, 255, 255, 255, 255, 0, 255};
    float positions[12][3] = {{0}};
    float uvs[12][2];
    float weights[12][4] = {{0}};
    uint8_t joints[12][4] = {{0}};
    float binds[3][16] = {{0}};
    for (int index = 0; index < 12; index++) {
        int row = corners[index] / 2;
        uvs[index][0] = (float)(corners[index] % 2);
        uvs[index][1] = weights[index][1] = 0.5f * (float)row;
        weights[index][0] = 1.0f - weights[index][1];
        joints[index][1] = 1;
        positions[index][0] = 0.4f * uvs[index][0] - 0.2f;
        positions[index][1] = (float)row;
    }
    for (int joint = 0; joint < 3; joint++) {
        binds[joint][0] = binds[joint][5] = binds[joint][10] = binds[joint][15] = 1.0f;
        binds[joint][12] = binds[joint][14] = shift;
        binds[joint][13] = (float)-joint;
    }
    scratch_png("cloth.png", texels, 2, 2);
    char members[4096];
    snprintf(members, sizeof members,
             "'nodes':[%s,{'name':'%.4s_mesh','mesh':0,'skin':0}],'skins':[{'joints':[0,1,2],'inverseBindMatrices':4}],"
             "'meshes':[{'primitives':[{'attributes':{'POSITION':0,'TEXCOORD_0':1,'JOINTS_0':2,'WEIGHTS_0':3},"
             "'material':0}]}],'materials':[%s],'textures':[{'source':0}],'images':[{'uri':'cloth.png'}]," CLIPS,
             nodes, name, material);
    return scratch_model(
        name, members,
        (test_accessor[]){{"VEC3", 12, positions[0]},
                          {"VEC2", 12, uvs[0]},
                          {"VEC4", 12, NULL, joints[0]},
                          {"VEC4", 12, weights[0]},
                          {"MAT4", 3, binds[0]},
                          {"SCALAR", 2, (float[]){0, 1}},
                          {"VEC4", 2, (float[]){0, 0, 0, 1, 0, 0, HALF_ROOT, HALF_ROOT}},
                          {"VEC4", 2, (float[]){0, 0, -HALF_ROOT, HALF_ROOT, 0, 0, -HALF_ROOT, HALF_ROOT}},
                          {0}});
}

static test_path write_body(void)
{
    return write_strip("body.glb", CHAIN("Hips", "Spine", "Head"),
                       "{'pbrMetallicRoughness':{'baseColorTexture':{'index':0},'metallicFactor':0}}", 0.0f);
}

typedef struct point {
    double xyz[3];
} point;

typedef ARRAY(point) points;

/* The vertices of the crowd's first avatar, as the device poses and skins them. */
static points skin_on(const char *name, plait_scene *scene, double time)
{
    plait_error error;
    device_list list;
    const device *own = open_test_device(name, &list);
    const plait_element *element = &scene->elements.items[0].public;
    const crowd_asset *asset = element->asset;
    const crowd_roster *roster = crowd_roster_of(element);
    const plait_renderer renderer = crowd_renderer();
    void *attachment = NULL;
    assert_ok(renderer.attach(asset, &own->public, &attachment, &error), error);
    uint32_t *tints = copy_to_device(own, crowd_tints(roster), asset->parts.count * sizeof *tints);
    device_scratch scratch = {0};
    crowd_frame frame = {attachment, NULL, &(plait_job){.device = &own->public}, roster, tints, .scratch = &scratch};
    crowd_task task = crowd_task_for(&frame, 0, 0, crowd_play_at(asset, crowd_avatars(roster), time));
    crowd_mesh mesh = task.mesh;
    mesh.clusters = allocate(1, crowd_mesh_bytes(mesh), &error);
    task.mesh.clusters = copy_to_device(own, mesh.clusters, crowd_mesh_bytes(mesh));
    assert_ok(array_push(&frame.own->tasks, task, &error) && crowd_run_tasks(&frame, false, &error), error);
    copy_from_device(own, mesh.clusters, task.mesh.clusters, crowd_mesh_bytes(mesh));
    points found = {0};
    for (const mesh_wide_vertex *next = crowd_vertices(mesh); found.count < mesh.vertex_count; next++)
        assert_ok(array_push(&found, ((point){{next->position.x, next->position.y, next->position.z}}), &error), error);
    own->public.release(&own->public, scratch.memory);
    free(mesh.clusters);
    own->backend->release(tints);
    own->backend->release(task.mesh.clusters);
    renderer.detach(&own->public, attachment);
    close_test_device(&list);
    return found;
}

/* The first clip's linear channel, with rotations along the arc. */
static void sample_plainly(const mesh_model *model, int node, mesh_path path, double time, double value[4])
{
    mesh_placement rest = model->nodes.items[node].rest;
    for (int part = 0; part < 3 + (path == MESH_ROTATION); part++)
        value[part] = mesh_placement_member(&rest, path)[part];
    for (size_t index = 0; model->clips.count && index < model->clips.items[0].channel_count; index++) {
        const mesh_channel *channel = &model->channels.items[index];
        const float *times = model->keys.items + channel->first_time;
        if (channel->node != node || channel->path != path)
            continue;
        size_t key = 0;
        while (key + 2 < channel->key_count && times[key + 1] < time)
            key++;
        const float *from = model->keys.items + channel->first_value + key * (size_t)channel->width;
        const float *to = from + channel->width;
        double share = fmin(fmax((time - times[key]) / (times[key + 1] - times[key]), 0.0), 1.0);
        double cosine = 0.0;
        for (int part = 0; path == MESH_ROTATION && part < 4; part++)
            cosine += (double)from[part] * to[part];
        double angle = path == MESH_ROTATION ? acos(fmin(fabs(cosine), 1.0 - 1e-12)) : 1e-6;
        for (int part = 0; part < channel->width; part++)
            value[part] = (sin((1.0 - share) * angle) * from[part] + copysign(sin(share * angle), cosine) * to[part]) /
                          sin(angle);
    }
}

static point by_matrix(const mesh_matrix *matrix, point at)
{
    point moved;
    for (int row = 0; row < 3; row++) {
        const float *factors = matrix->rows[row];
        moved.xyz[row] = factors[0] * at.xyz[0] + factors[1] * at.xyz[1] + factors[2] * at.xyz[2] + factors[3];
    }
    return moved;
}

typedef double plain_placement[3][4];

/* Up through the node's parents, by Rodrigues's formula. */
static point by_nodes(const mesh_model *model, plain_placement *placements, int node, point at)
{
    for (; node != MESH_NONE; node = model->nodes.items[node].parent) {
        if (model->nodes.items[node].has_matrix) {
            at = by_matrix(&model->nodes.items[node].matrix, at);
            continue;
        }
        const double *turn = placements[node][MESH_ROTATION];
        double scaled[3];
        double along = 0.0;
        double square = 0.0;
        for (int axis = 0; axis < 3; axis++) {
            scaled[axis] = at.xyz[axis] * placements[node][MESH_SCALE][axis];
            along += scaled[axis] * turn[axis];
            square += turn[axis] * turn[axis];
        }
        for (int axis = 0; axis < 3; axis++) {
            double cross =
                turn[(axis + 1) % 3] * scaled[(axis + 2) % 3] - turn[(axis + 2) % 3] * scaled[(axis + 1) % 3];
            at.xyz[axis] = placements[node][MESH_TRANSLATION][axis] + ((turn[3] * turn[3] - square) * scaled[axis] +
                                                                       2.0 * (along * turn[axis] + turn[3] * cross)) /
                                                                          (square + turn[3] * turn[3]);
        }
    }
    return at;
}

static void skin_plainly(const char *path, const plait_threads *threads, double time, points *found)
{
    plait_error error;
    mesh_model model;
    assert_ok(mesh_file_read(path, threads, &model, &error), error);
    plain_placement *placements = allocate(model.nodes.count, sizeof *placements, &error);
    for (size_t index = 0; index < 3 * model.nodes.count; index++)
        sample_plainly(&model, (int)(index / 3), index % 3, time, placements[index / 3][index % 3]);
    for (const mesh_part *part = model.parts.items; part < model.parts.items + model.parts.count; part++) {
        const mesh_primitive *primitive = &model.primitives.items[part->primitive];
        for (size_t vertex = 0; vertex < primitive->vertex_count; vertex++) {
            const float *xyz = model.positions.items[primitive->first_vertex + vertex].xyz;
            const point rest = {{xyz[0], xyz[1], xyz[2]}};
            bool skinned = part->first_joint != MESH_NONE;
            point sum = skinned ? (point){{0}} : by_nodes(&model, placements, part->node, rest);
            for (int slot = 0; skinned && slot < 4; slot++) {
                const mesh_influence *influence = &model.influences.items[primitive->first_influence + vertex];
                const mesh_joint *joint = &model.joints.items[part->first_joint + influence->joints[slot]];
                point moved = by_nodes(&model, placements, joint->node, by_matrix(&joint->inverse_bind, rest));
                for (int axis = 0; axis < 3; axis++)
                    sum.xyz[axis] += influence->weights[slot] * moved.xyz[axis];
            }
            assert_ok(array_push(found, sum, &error), error);
        }
    }
    free(placements);
    mesh_model_free(&model);
}

static int compare_heights(const void *a, const void *b)
{
    return (((const point *)a)->xyz[1] > ((const point *)b)->xyz[1]) -
           (((const point *)a)->xyz[1] < ((const point *)b)->xyz[1]);
}

/* Each of `some` must have one of `all` this near. Merging changes their order and number. */
static void assert_among(points some, points all, double tolerance)
{
    if (!some.items || !all.items)
        fail_msg("there are no points");
    qsort(some.items, some.count, sizeof(point), compare_heights);
    qsort(all.items, all.count, sizeof(point), compare_heights);
    size_t first = 0;
    for (const point *next = some.items; next < some.items + some.count; next++) {
        const double *at = next->xyz;
        while (first < all.count && all.items[first].xyz[1] < at[1] - tolerance)
            first++;
        bool found = false;
        for (size_t index = first; !found && index < all.count && all.items[index].xyz[1] < at[1] + tolerance; index++)
            found = hypot(all.items[index].xyz[0] - at[0], all.items[index].xyz[2] - at[2]) < tolerance;
        if (!found)
            fail_msg("nothing is within %g of (%g, %g, %g)", tolerance, at[0], at[1], at[2]);
    }
}

static void compare_skinning(const char *name, const char *body, const char *wearable, const char *options)
{
    const double time = 0.4321;
    plait_scene *scene = crowd_scene(body, options);
    add_avatars(scene, (plait_avatars){1});
    points found = skin_on(name, scene, time);
    points wanted = {0};
    device_list list;
    const plait_threads *threads = open_test_device("cpu", &list)->public.threads;
    skin_plainly(body, threads, time, &wanted);
    if (wearable)
        skin_plainly(wearable, threads, time, &wanted);
    close_test_device(&list);
    double tolerance = 1e-5 * ((const crowd_asset *)scene->elements.items[0].public.asset)->height;
    assert_among(found, wanted, tolerance);
    assert_among(wanted, found, tolerance);
    free(found.items);
    free(wanted.items);
    plait_scene_destroy(scene);
}

static void skinning_agrees_with_double_precision(void **state)
{
    const char *name = device_under_test(state);
    test_path cape = write_strip("cape.glb", CHAIN("rig:hips", "rig:SPINE", "rig:head"), "{}", 0.3f);
    compare_skinning(name, write_body().text, cape.text, "'wearables':['cape.glb'],'outfits':[{'wear':['cape']}]");
}

static void packed_vertices_keep_their_places_and_normals(void **state)
{
    (void)state;
    for (int step = 0; step < 1000; step++) {
        vector3 place = {sinf(1.7f * (float)step), cosf(0.9f * (float)step), 0.002f * (float)step - 1.0f};
        const mesh_packed_vertex vertex = mesh_pack_vertex(place, vector_scale(place, 50.0f));
        const mesh_draw draw = {.merged.vertices = &vertex, .flags = MESH_PACKED};
        vector3 error = vector_add_scaled(mesh_position_in(&draw, 0, true), place, -MESH_PACKED_STEPS);
        assert_true(vector_length(error) < 0.9f);
        assert_true(vector_dot(mesh_merged_normal(&draw, 0), vector_normalize(place)) > cos(M_PI / 180.0));
    }
}

static void fast_angles_agree_with_the_library(void **state)
{
    (void)state;
    for (int step = -3000; step <= 3000; step++) {
        float turns = (float)step / 1000.0f;
        float sine = (float)sin(2.0 * M_PI * turns);
        float cosine = (float)cos(2.0 * M_PI * turns);
        assert_near(fast_sine(turns), sine, 3e-7);
        assert_near(fast_cosine(turns), cosine, 3e-7);
        assert_near(remainder(fast_angle(9.0f * sine, 9.0f * cosine) - turns, 1.0), 0.0, 2e-5);
    }
}

static void public_models_are_skinned_right_and_look_as_meshes_do(void **state)
{
    static const char *const files[] = {"avatars/CesiumMan.glb", "avatars/Fox.glb", "avatars/RobotExpressive.glb",
                                        "avatars/decentraland/walk.glb", "avatars/valid_human.glb"};
    const char *name = device_under_test(state);
    for (int index = 0; index < COUNT_OF(files); index++) {
        test_path path = data_path(files[index]);
        compare_skinning(name, path.text, NULL, "");
        plait_scene *mesh = mesh_scene(path, PLAIN_OPTIONS);
        plait_scene *crowd = crowd_scene(path.text, "'count':0,'samples':1,'levels':false,'throttle':false");
        add_avatars(crowd, (plait_avatars){1});
        plait_view view;
        plait_scene_views(mesh, 160, 160, 1, &view);
        assert_alike(draw_scene(crowd, name, &view, 0.4), draw_scene(mesh, name, &view, 0.4), 45.0);
        plait_scene_destroy(mesh);
        plait_scene_destroy(crowd);
    }
}

static void a_heading_turns_an_avatar_as_a_rotation_does(void **state)
{
    const char *name = device_under_test(state);
    plait_error error;
    plait_view view;
    test_picture pictures[2];
    for (int turned = 0; turned < 2; turned++) {
        plait_scene *scene = crowd_scene(NULL, "'count':0,'samples':1");
        plait_placement placement = {
            .position = {0.3f * (float)turned},
            .rotation = {0, sinf(0.4f + 0.5f * (float)turned), 0, cosf(0.4f + 0.5f * (float)turned)}};
        assert_ok(plait_scene_place(scene, 0, &placement, &error), error);
        add_avatars(scene, (plait_avatars){1, turned ? NULL : (float[]){0.3f * cosf(0.8f), 0, 0.3f * sinf(0.8f)},
                                           (float[]){turned ? 0.0f : 1.0f}});
        aim(scene, (plait_camera_desc){{0, 1, 3}, {0, 1, 0}}, 160, 160, 1, &view);
        pictures[turned] = draw_scene(scene, name, &view, 0.0);
        plait_scene_destroy(scene);
    }
    assert_alike(pictures[0], pictures[1], 45.0);
}

/* The parts are drawn by the mesh renderer, each from its own file, with the tint in its material. */
static void a_merged_avatar_looks_like_its_parts(void **state)
{
#define CAPE(color)                                                                                                    \
    "{'pbrMetallicRoughness':{'baseColorFactor':[" color ",0.6]},'alphaMode':'BLEND','emissiveFactor':[0.5,0.5,0.5],"  \
    "'emissiveTexture':{'index':0}}"
    const char *name = device_under_test(state);
    const char *chain = CHAIN("Hips", "Spine", "Head");
    write_strip("cape.glb", chain, CAPE("1,1,1"), 0.3f);
    write_strip("veil.glb", chain, "{}", 0.6f);
    const char *plain = "{\"samples\": 1, \"shadows\": false, \"occlusion\": false, \"animation\": \"bend\"}";
    plait_scene *parts = mesh_scene(write_body(), plain);
    add_mesh(parts, write_strip("tinted.glb", chain, CAPE("1,0.2158605,0"), 0.3f), plain);
    plait_view view;
    aim(parts, (plait_camera_desc){{0, 1, 3}, {0, 1, 0}}, 200, 200, 1, &view);
    for (int merges = 0; merges < 2; merges++) {
        char options[512];
        snprintf(options, sizeof options,
                 "'count':0,'samples':1,'levels':false,'throttle':false,'merge':%s,'wearables':['veil.glb','cape.glb'],"
                 "'outfits':[{'wear':['cape','veil'],'hide':['veil_mesh'],'tints':{'cape':[1,0.502,0]}}]",
                 merges ? "true" : "false");
        plait_scene *crowd = crowd_scene(write_body().text, options);
        add_avatars(crowd, (plait_avatars){1});
        assert_alike(draw_scene(crowd, name, &view, 0.5), draw_scene(parts, name, &view, 0.5), 60.0);
        plait_scene_destroy(crowd);
    }
    plait_scene_destroy(parts);
}

/* Where the strip's top right corner is when its hips and its spine have turned about Z by these degrees. */
static void assert_bent(const char *name, plait_scene *scene, double time, double hips, double spine, double lift)
{
    double low = hips * M_PI / 180.0;
    double high = (hips + spine) * M_PI / 180.0;
    point tip = {{0.2 * cos(high) - sin(high) - sin(low), 0.2 * sin(high) + cos(high) + cos(low) + lift, 0.0}};
    points found = skin_on(name, scene, time);
    assert_among((points){&tip, 1}, found, 1e-3);
    free(found.items);
}

/* The source is in centimetres and twice as tall, its bones run along X, and it rests with its spine at a right angle.
 */
static void clips_are_retargeted_by_name_through_the_rest_poses(void **state)
{
    const char *name = device_under_test(state);
    scratch_model(
        "sway.glb",
        "'nodes':[{'name':'mixamorigHIPS','rotation':[0,0,0.70710678,0.70710678],'children':[1]},"
        "{'name':'mixamorigSpine','translation':[200,0,0],'rotation':[0,0,0.70710678,0.70710678],'children':[2]},"
        "{'name':'mixamorigHead','translation':[200,0,0]},{'scale':[0.01,0.01,0.01],'children':[0]}],"
        "'animations':[{'samplers':[{'input':0,'output':1},{'input':0,'output':2}],'channels':["
        "{'sampler':0,'target':{'node':1,'path':'rotation'}},"
        "{'sampler':1,'target':{'node':0,'path':'translation'}}]}]",
        (test_accessor[]){{"SCALAR", 2, (float[]){0, 1}},
                          {"VEC4", 2, (float[]){0, 0, 0, 1, 0, 0, -HALF_ROOT, HALF_ROOT}},
                          {"VEC3", 2, (float[]){0, 0, 0, 0, 120, 0}},
                          {0}});
    plait_scene *scene = crowd_scene(write_body().text, "'clips':['sway.glb']");
    assert_string_equal(crowd_info(scene).clips[3], "sway");
    add_avatars(scene, (plait_avatars){1, .clips = (int[]){3}, .phases = (float[]){0.1f}, .speeds = (float[]){2.0f}});
    assert_bent(name, scene, 0.2, 0.0, -45.0, 0.3);
    plait_scene_destroy(scene);
}

static void clips_fade_and_emotes_move_the_upper_body(void **state)
{
    plait_error error;
    const char *name = device_under_test(state);
    plait_scene *scene = crowd_scene(write_body().text, "");
    add_avatars(scene, (plait_avatars){1});
    assert_ok(
        plait_crowd_set(scene, 0, &(plait_avatars){1, .clips = (int[]){1}, .fade_seconds = 1.0f}, (int[]){0}, &error),
        error);
    assert_bent(name, scene, 0.0, 0.0, 0.0, 0.0);
    assert_bent(name, scene, 0.5, -45.0, 22.5, 0.0);
    assert_bent(name, scene, 1.5, -90.0, 0.0, 0.0);
    assert_ok(plait_crowd_set(scene, 0, &(plait_avatars){1, .emotes = (int[]){2}}, (int[]){0}, &error), error);
    assert_bent(name, scene, 0.5, -45.0, -90.0, 0.0);
    assert_bent(name, scene, 1.5, -90.0, 0.0, 0.0);
    plait_scene_destroy(scene);
}

static void errors_name_the_file_and_the_bone(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'wearables':['tail.glb']", "tail.glb: its skeleton is not the body's, which has no bone \"Tail\""},
        {"'wearables':['flip.glb']", "the bone \"Hips\" does not hang from \"Spine\""},
        {"'wearables':['long.glb']", "the bone \"Spine\" has another length"},
        {"'wearables':['baton']", "no bone \"RightHand\""},
        {"'wearables':['hta']", "hat"},
        {"'wearables':['hat','hat']", "\"hat\" is taken"},
        {"'outfits':[{'wear':['hat']}]", "\"wearables\" lists"},
        {"'wearables':'tail.glb'", "a list"},
        {"'clips':['fish.glb']", "fish.glb: the body has none of the bones that it moves, such as \"Fin\""},
        {"'clips':['absent.glb']", "absent.glb"},
        {"'emote_bone':'Chest'", "Chest"},
        {"'outfits':0", "outfits"},
        {"'outfits':[{'hide':['body_mash']}]", "body_mesh"},
        {"'outfits':[{},{'tints':{'body':[1,2,0]}}]", "outfit 1: a tint"},
    };
    write_strip("tail.glb", CHAIN("Hips", "Tail", "Head"), "{}", 0.0f);
    write_strip("flip.glb", CHAIN("Spine", "Hips", "Head"), "{}", 0.0f);
    write_strip("fish.glb", CHAIN("Gill", "Fin", "Eye"), "{}", 0.0f);
    write_strip("long.glb", "{'name':'Hips','children':[1]},{'name':'Spine','translation':[0,100,0]},{}", "{}", 0.0f);
    plait_scene *scene = empty_scene();
    for (int index = 0; index < COUNT_OF(cases); index++) {
        plait_error error;
        assert_int_equal(try_crowd(scene, write_body().text, cases[index][0], &error), -1);
        assert_contains(error.message, cases[index][1]);
    }
    plait_scene_destroy(scene);
}

static void a_wearable_can_replace_the_part_of_its_name(void **state)
{
    (void)state;
    write_strip("body_mesh.glb", CHAIN("Hips", "Spine", "Head"), "{}", 0.3f);
    plait_scene *scene = crowd_scene(
        write_body().text, "'wearables':['body_mesh.glb'],'outfits':[{'wear':['body_mesh'],'hide':['body_mesh']}]");
    const uint32_t *tints = crowd_tints(crowd_roster_of(&scene->elements.items[0].public));
    assert_true(tints[0] == 0 && tints[1] == CROWD_WHITE);
    plait_scene_destroy(scene);
}

static void a_written_scene_finds_its_clips_from_another_folder(void **state)
{
    (void)state;
    plait_error error;
    plait_scene *scene = crowd_scene(write_body().text, "'clips':['body.glb'],'wearables':['hat']");
    assert_int_equal(mkdir(scratch_path("saved").text, 0700), 0);
    assert_ok(plait_scene_write(scene, scratch_path("saved/crowd.json").text, &error), error);
    plait_scene *again = plait_scene_load(scratch_path("saved/crowd.json").text, &error);
    assert_ok(again, error);
    assert_int_equal(crowd_info(again).clip_count, 6);
    plait_scene_destroy(again);
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(skinning_agrees_with_double_precision),
        cmocka_unit_test(packed_vertices_keep_their_places_and_normals),
        cmocka_unit_test(fast_angles_agree_with_the_library),
        DEVICE_TESTS(public_models_are_skinned_right_and_look_as_meshes_do),
        DEVICE_TESTS(a_heading_turns_an_avatar_as_a_rotation_does),
        DEVICE_TESTS(a_merged_avatar_looks_like_its_parts),
        DEVICE_TESTS(clips_are_retargeted_by_name_through_the_rest_poses),
        DEVICE_TESTS(clips_fade_and_emotes_move_the_upper_body),
        cmocka_unit_test(errors_name_the_file_and_the_bone),
        cmocka_unit_test(a_wearable_can_replace_the_part_of_its_name),
        cmocka_unit_test(a_written_scene_finds_its_clips_from_another_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
