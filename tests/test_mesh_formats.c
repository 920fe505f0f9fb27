/* The glTF, OBJ and PLY mesh readers, and splats in glTF. */
#include "support/gltf_writer.h"
#include "support/splat_samples.h"

#include "base/file.h"
#include "base/thread_pool.h"
#include "base/vector.h"
#include "formats/gltf.h"
#include "formats/mesh_readers.h"

#define ONE_MESH(attributes, rest)                                                                                     \
    "'nodes':[{'mesh':0}],'meshes':[{'primitives':[{'attributes':{" attributes "}" rest "}]}]"

static const float triangle[] = {0, 0, 0, 1, 0, 0, 0, 1, 0};

static bool try_model(test_path path, mesh_model *model, plait_error *error)
{
    plait_threads *threads = thread_pool_create(1, error);
    bool done = mesh_file_read(path.text, threads, model, error);
    thread_pool_destroy(threads);
    return done;
}

static mesh_model read_model(test_path path)
{
    plait_error error;
    mesh_model model;
    assert_true(mesh_file_accepts(path.text));
    assert_ok(try_model(path, &model, &error), error);
    return model;
}

static void assert_model_refused(test_path path, const char *cause)
{
    plait_error error;
    mesh_model model;
    assert_false(try_model(path, &model, &error));
    assert_contains(error.message, cause);
}

/* Along +Z. */
static float signed_area(const mesh_model *model, bool absolute)
{
    float area = 0.0f;
    for (size_t index = 0; index < model->indices.count; index += 3) {
        vector3 points[3];
        for (size_t corner = 0; corner < 3; corner++)
            points[corner] = vector_load(model->positions.items[model->indices.items[index + corner]].xyz);
        float twice = vector_cross(vector_subtract(points[1], points[0]), vector_subtract(points[2], points[0])).z;
        area += 0.5f * (absolute ? fabsf(twice) : twice);
    }
    return area;
}

static void accessors_may_be_strided_normalized_and_sparse(void **state)
{
    (void)state;
    static const int16_t words[] = {32767, -32768, 0, 7, 0, 16384, 0, 8, 1, 1, 1, 9, 2, -32767, 0, 32767};
    mesh_model model = read_model(scratch_glb(
        "sparse.glb",
        "'bufferViews':[{'buffer':0,'byteLength':24,'byteStride':8},{'buffer':0,'byteOffset':24,'byteLength':8}],"
        "'accessors':[{'bufferView':0,'componentType':5122,'normalized':true,'type':'VEC3','count':3,'sparse':{'count':"
        "1,"
        "'indices':{'bufferView':1,'componentType':5123},'values':{'bufferView':1,'byteOffset':2}}},"
        "{'bufferView':0,'byteOffset':4,'componentType':5123,'type':'VEC2','count':3}]," ONE_MESH(
            "'POSITION':0,'TEXCOORD_0':1", ""),
        words, sizeof words));
    const float expected[] = {1, -1, 0, 0, 16384 / 32767.0f, 0, -1, 0, 1};
    assert_memory_equal(model.positions.items, expected, sizeof expected);
    assert_near(model.vertices.items[2].uv[0][1], 9, 0);
    assert_near(model.materials.items[model.primitives.items[0].material].metallic, 1, 0);
    mesh_model_free(&model);
}

static void strips_and_fans_keep_their_winding(void **state)
{
    (void)state;
    static const float strip[] = {0, 1, 0, 0, 0, 0, 1, 1, 0, 1, 0, 0, 2, 1, 0};
    static const float fan[] = {0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, -1, 1, 0};
    for (int is_fan = 0; is_fan < 2; is_fan++) {
        mesh_model model = read_model(scratch_model(
            "mode.glb", is_fan ? ONE_MESH("'POSITION':0", ",'mode':6") : ONE_MESH("'POSITION':0", ",'mode':5"),
            (test_accessor[]){{"VEC3", 5, is_fan ? fan : strip}, {0}}));
        assert_near(signed_area(&model, false), 1.5, 1e-6);
        mesh_model_free(&model);
    }
}

#define WITH_URI(uri)                                                                                                  \
    "{\"asset\":{\"version\":\"2.0\"},\"buffers\":[{\"uri\":\"" uri                                                    \
    "\"}],\"bufferViews\":[{\"buffer\":0,\"byteLength\":36}],"                                                         \
    "\"accessors\":[{\"bufferView\":0,\"componentType\":5126,\"type\":\"VEC3\",\"count\":3}],\"nodes\":[{\"mesh\":0}]" \
    ","                                                                                                                \
    "\"meshes\":[{\"primitives\":[{\"attributes\":{\"POSITION\":0}}]}]}"

static void uris_are_inline_or_local(void **state)
{
    (void)state;
    scratch_file("a b+\xc3\xa9.bin", triangle, sizeof triangle);
    static const char *const texts[] = {
        WITH_URI("a%20b+%C3%A9.bin"),
        "\xef\xbb\xbf" WITH_URI("data:;base64,AAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAgD8AAAAA")};
    for (int index = 0; index < COUNT_OF(texts); index++) {
        mesh_model model = read_model(scratch_text("uri.GLTF", texts[index]));
        assert_memory_equal(model.positions.items, triangle, sizeof triangle);
        mesh_model_free(&model);
    }
    assert_model_refused(scratch_text("uri.gltf", WITH_URI("scheme:a.bin")), "never uses the network");
    assert_model_refused(scratch_text("uri.gltf", WITH_URI("gone.bin")), "gone.bin: can't open it");
    assert_model_refused(scratch_text("uri.gltf", WITH_URI("data:;base64,AAAA")), "buffer 0 is cut off");
}

#define TEXTURED(image) "'images':[" image "],'textures':[{'source':0}],'materials':[{'emissiveTexture':{'index':0}}]"

static void bad_gltf_gets_a_clear_error(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'extensionsRequired':['KHR_draco_mesh_compression']", "needs the extension KHR_draco_mesh_compression"},
        {"'nodes':[{'children':[1]},{'children':[0]}]", "cycle"},
        {"'nodes':[{'children':[1]},{'children':[1]}]", "cycle"},
        {"'nodes':[{'mesh':3}]", "meshes[3], which is out of range"},
        {"'nodes':[{'scale':[1,2]}]", "\"scale\" must be 3 finite numbers"},
        {ONE_MESH("'POSITION':1", ""), "item 0 is NaN"},
        {ONE_MESH("'POSITION':0,'NORMAL':1", ""), "has 1 items, where 3 are needed"},
        {ONE_MESH("'POSITION':0", ",'material':0"), "materials[0]"},
        {TEXTURED("{'uri':'gone.png'}"), "gone.png: can't open it"},
        {TEXTURED("{'bufferView':0}"), "no PNG, JPEG or WebP"},
    };
    for (int index = 0; index < COUNT_OF(cases); index++)
        assert_model_refused(
            scratch_model("bad.glb", cases[index][0],
                          (test_accessor[]){{"VEC3", 3, triangle}, {"VEC3", 1, (float[]){NAN, 0, 0}}, {0}}),
            cases[index][1]);
    static const char *const accessors[][2] = {
        {"'count':3,'bufferView':0", "index 63 is out of range: there are 3 vertices"},
        {"'count':4,'bufferView':0", "run past the end"},
        {"'count':1e7", "has no buffer view"},
        {"'count':1e11", "far more data"}};
    for (int index = 0; index < COUNT_OF(accessors); index++) {
        char text[600];
        snprintf(text, sizeof text,
                 "'bufferViews':[{'buffer':0,'byteLength':36}],'accessors':[{'componentType':5126,'type':'VEC3',%s},"
                 "{'bufferView':0,'byteOffset':15,'componentType':5121,'type':'SCALAR','count':3}]," ONE_MESH(
                     "'POSITION':0", ",'indices':1"),
                 accessors[index][0]);
        assert_model_refused(scratch_glb("bad.glb", text, triangle, sizeof triangle), accessors[index][1]);
    }
}

static void damage_gives_an_error_or_a_model(void **state)
{
    (void)state;
    static const char *const names[] = {"gltf/RiggedSimple.glb", "gltf/AnimatedMorphCube.glb",
                                        "gltf/SimpleSparseAccessor.gltf"};
    uint64_t seed = 1;
    for (int name = 0; name < COUNT_OF(names); name++) {
        size_t size;
        uint8_t *bytes = file_read_all(data_path(names[name]).text, SIZE_MAX / 2, &size, NULL);
        assert_model_refused(scratch_file("cut.glb", bytes, size - 9), "cut off");
        for (int round = 0; round < 150; round++) {
            /* Digits keep the JSON valid, so the damage reaches what reads it. */
            size_t place = random_bits(&seed) % size;
            while (bytes[place] < '0' || bytes[place] > '9')
                place = random_bits(&seed) % size;
            uint8_t before = bytes[place];
            bytes[place] = (uint8_t)('0' + random_bits(&seed) % 10);
            mesh_model model;
            plait_error error = {0};
            assert_true(try_model(scratch_file("damaged.glb", bytes, size), &model, &error) || error.message[0]);
            mesh_model_free(&model);
            bytes[place] = before;
        }
        free(bytes);
    }
}

static void obj_has_concave_faces_relative_indices_and_materials(void **state)
{
    (void)state;
    scratch_png("Wall Paper.PNG", (uint32_t[]){0xff0000ffu}, 1, 1);
    scratch_text("my room.mtl",
                 "newmtl a wall\r\nd 0.25\r\nTr 0.25\r\nKe 2\r\nmap_Kd -s 2 3 -clamp on C:\\art\\wall paper.png\r\n");
    mesh_model model = read_model(scratch_text(
        "room.obj",
        "mtllib my room.mtl\r\nusemtl a wall\r\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\nv 2 0 0\nvt 0.25 0.25\n"
        "vn 0 0 1\nf 1/1/1 2//1 3/1 \\\r\n -3 -2 -1 # an L\nv 9 9 9"));
    assert_near(signed_area(&model, false), 3, 1e-6);
    assert_near(signed_area(&model, true), 3, 1e-6);
    const mesh_material *material = &model.materials.items[model.primitives.items[0].material];
    assert_true(material->alpha_mode == MESH_BLENDED && material->base[3] == 0.25f && material->emissive[2] == 2.0f);
    assert_true(material->maps[MESH_MAP_BASE].wrap[0] == MESH_CLAMP &&
                material->maps[MESH_MAP_BASE].transform[1][1] == 3.0f);
    assert_int_equal(model.images.items[material->maps[MESH_MAP_BASE].image].texels[0], 0xff0000ffu);
    for (size_t index = 0; index < model.positions.count; index++)
        if (model.positions.items[index].xyz[0] == 2.0f && model.positions.items[index].xyz[1] == 1.0f)
            assert_near(model.vertices.items[index].uv[0][1], 0.75, 0);
    mesh_model_free(&model);
    assert_model_refused(scratch_text("bad.obj", "v 0 0 0\nf 1 1 2\nv 1 1 1"), "line 2: index 2 is out of range");
    assert_model_refused(scratch_text("bad.obj", "v 0 0 0\nf 0 1 1"), "index 0 is out of range");
    assert_model_refused(scratch_text("bad.obj", "v 0 0,5 0"), "finite number");
    scratch_text("bad.mtl", "newmtl a\nmap_Kd gone.jpg");
    assert_model_refused(scratch_text("bad.obj", "mtllib bad.mtl"), "\"gone.jpg\" is missing");
}

#define PLY_QUAD                                                                                                       \
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"                  \
    "property uchar red\nproperty uchar green\nproperty uchar blue\nelement face 1\nproperty uchar kind\n"             \
    "property list uchar int vertex_indices\nend_header\n0 0 0 255 188 0\n2 0 0 0 0 0\n2 1 0 0 0 0\n0 1 0 0 0 0\n"

static void ply_has_faces_and_colors(void **state)
{
    (void)state;
    mesh_model model = read_model(scratch_text("quad.ply", PLY_QUAD "7 4 0 1 2 3\n"));
    assert_near(signed_area(&model, false), 2, 1e-6);
    assert_near(model.vertices.items[0].color[1] / 65535.0, 0.5, 0.005);
    mesh_model_free(&model);
    assert_model_refused(scratch_text("quad.ply", PLY_QUAD "7 3 0 1 4\n"), "index 4 is out of range");
}

#define PLY_PAIR(comments, vertex_properties, face_properties)                                                         \
    "ply\nformat ascii 1.0\n" comments                                                                                 \
    "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n" vertex_properties                       \
    "element face 2\n" face_properties "property list uchar int vertex_indices\nend_header\n"
#define PLY_CORNERS "0 0 0\n2 0 0\n2 1 0\n0 1 0\n"

static const mesh_vertex *corner_of(const mesh_model *model, size_t primitive, size_t corner)
{
    const mesh_primitive *own = &model->primitives.items[primitive];
    return &model->vertices.items[own->first_vertex + model->indices.items[own->first_index + corner]];
}

static void ply_faces_have_colors_of_their_own(void **state)
{
    (void)state;
    mesh_model model = read_model(
        scratch_text("pair.ply", PLY_PAIR("", "", "property uchar red\nproperty uchar green\nproperty uchar blue\n")
                                     PLY_CORNERS "255 188 0 3 0 1 2\n0 0 255 3 0 2 3\n"));
    assert_near(signed_area(&model, false), 2, 1e-6);
    assert_true(model.primitives.items[0].attributes & MESH_HAS_COLORS);
    for (size_t corner = 0; corner < 6; corner++) {
        assert_near(corner_of(&model, 0, corner)->color[1] / 65535.0, corner < 3 ? 0.5 : 0.0, 0.005);
        assert_int_equal(corner_of(&model, 0, corner)->color[2], corner < 3 ? 0 : UINT16_MAX);
    }
    mesh_model_free(&model);
}

static void ply_has_textures(void **state)
{
    (void)state;
    scratch_png("red one.png", (uint32_t[]){0xff0000ffu}, 1, 1);
    scratch_png("green.png", (uint32_t[]){0xff00ff00u}, 1, 1);
    mesh_model model = read_model(scratch_text(
        "pair.ply",
        PLY_PAIR("comment TextureFile red one.png \r\ncomment TextureFile gone.png\ncomment TextureFile green.png\n",
                 "", "property list uchar float texcoord\nproperty int texnumber\n") PLY_CORNERS
        "6 0 0 0.5 0.25 1 1 2 3 0 1 2\n6 0.125 0 0 0 0 0 0 3 0 2 3\n"));
    assert_contains(model.note, "\"gone.png\" is missing");
    assert_int_equal(model.primitives.count, 2);
    for (size_t index = 0; index < 2; index++) {
        int image = model.materials.items[model.primitives.items[index].material].maps[MESH_MAP_BASE].image;
        assert_int_equal(model.images.items[image].texels[0], index ? 0xff00ff00u : 0xff0000ffu);
    }
    assert_near(corner_of(&model, 0, 0)->uv[0][0], 0.125, 0);
    assert_near(corner_of(&model, 1, 1)->uv[0][1], 0.75, 0);
    mesh_model_free(&model);

    model = read_model(
        scratch_text("pair.ply", PLY_PAIR("comment TextureFile green.png\n", "property float s\nproperty float t\n",
                                          "") "0 0 0 0 0\n2 0 0 1 0.25\n2 1 0 1 1\n0 1 0 0 1\n3 0 1 2\n3 0 2 3\n"));
    assert_int_equal(model.vertices.count, 4);
    assert_int_equal(model.materials.items[model.primitives.items[0].material].maps[MESH_MAP_BASE].image, 0);
    assert_near(corner_of(&model, 0, 1)->uv[0][1], 0.75, 0);
    mesh_model_free(&model);
}

static void meshopt_models_decode_to_unit_normals(void **state)
{
    (void)state;
    static const char *const names[] = {"meshes/apartment.glb", "avatars/valid_human.glb"};
    static const size_t triangles[] = {177934, 58724};
    for (int name = 0; name < COUNT_OF(names); name++) {
        mesh_model model = read_model(data_path(names[name]));
        assert_int_equal(model.indices.count / 3, triangles[name]);
        for (size_t index = 0; index < model.vertices.count; index++)
            assert_near(vector_length(vector_load(model.vertices.items[index].normal)), 1, 0.02);
        mesh_model_free(&model);
    }
}

static gltf_bytes decode_view(const char *base64, int length, const char *members, gltf_file *file)
{
    char text[1500];
    snprintf(text, sizeof text,
             "{\"asset\":{\"version\":\"2.0\"},\"scene\":0,\"buffers\":[{\"uri\":\"data:;base64,%s\"}],\"bufferViews\":"
             "[{\"extensions\":{"
             "\"KHR_meshopt_compression\":{\"buffer\":0,\"byteLength\":%d,\"mode\":\"ATTRIBUTES\",%s}}}]}",
             base64, length, members);
    plait_error error;
    gltf_bytes view;
    assert_ok(gltf_open(scratch_text("packed.gltf", text).text, file, &error) &&
                  gltf_view(file, json_object_get(file->root, "scene"), &view, &error),
              error);
    return view;
}

/* The streams are what meshoptimizer's own encoder made of the expected values. */
static void meshopt_version_1_and_its_color_filter_decode(void **state)
{
    (void)state;
    gltf_file file;
    gltf_bytes view = decode_view(
        "oaVAogAAAAAAAQIBAQICAQECAgEBAgIBAQICAQECAgEBAgIBAQICAQECAgEBAgIBAQICAQECAgEBAgIBAQICAQECAgEBAgJVVVVV"
        "EAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkAJACQAkFRVVVUBACABEGAB"
        "AQAgAQDgEQAgAwEAYAEQIAEBAOABACARAGAHAQAgAQDgAQAhAQBgAQEgA1RVVVUBAHcBAJkBAIsBALkBAI8BAJkBAIsBAPgBAIkB"
        "AJcBALkBAIsBAJkBAI8BAHlUVVVVAQABAQADAQAGAQABAQACAQAPAQACAQABAQAGAQADAQAeAQABAQACAQAHAQABAAAAABARGSt5"
        "EREvGes5ERFnKRvpERE/aRspERHnOWsZEREv+SsZERFnKfspEREfaTvpEREnGWs5ERHvGSt5EREn6RspERF/KRvpEREneSsZERHv"
        "OWsZEREn6TtpEREfKfspEBEREQEANQEAXwEA9QEASwEA3QEANwEATaVVogABAQICAQECAgEBAgIVAkAJACQAkAJACQAAAAEA4AEA"
        "IAEAYQABAIgBAJsBAIkAAQACAQAPAQACABERZxkr+RERLxlrOREB5ykbEQEA2wEAdQAAAAAAAAAAAAABAAAAAAAAAAAAAABSMg==",
        523, "\"count\":300,\"byteStride\":12", &file);
    for (uint32_t index = 0; index < 300; index++) {
        const uint32_t words[] = {index / 8 + (index % 7 ? 0 : 256), index / 16 * 3001 + (index / 4 * 200 << 16),
                                  index / 32 * 0x35 % 256 << 5};
        assert_memory_equal(view.bytes + index * sizeof words, words, sizeof words);
    }
    gltf_close(&file);
    view = decode_view("of8ABQDvANAAlwAAAAAAAAAAAAAAAAAAAAAAAACQX/H/AA==", 34,
                       "\"count\":2,\"byteStride\":4,\"filter\":\"COLOR\"", &file);
    const double colors[] = {1, 0.5, 0.25, 1, 0.1, 0.9, 0.3, 0.4};
    for (int index = 0; index < COUNT_OF(colors); index++)
        assert_near(view.bytes[index], 255 * colors[index], 1.6);
    gltf_close(&file);
}

static void a_node_turns_splats_and_their_harmonics(void **state)
{
    (void)state;
    const float zero[3] = {0};
    test_path path =
        scratch_model("splat.glb",
                      "'nodes':[{'mesh':0,'rotation':[0,0,0.70710678,0.70710678],'scale':[2,2,2],'translation':[0,0,5]}"
                      "],'meshes':[{'primitives':[{"
                      "'mode':0,'extensions':{'KHR_gaussian_splatting':{}},'attributes':{'POSITION':0,'KHR_gaussian_"
                      "splatting:SCALE':0,"
                      "'KHR_gaussian_splatting:ROTATION':1,'KHR_gaussian_splatting:OPACITY':2,'KHR_gaussian_splatting:"
                      "SH_DEGREE_0_COEF_0':0,"
                      "'KHR_gaussian_splatting:SH_DEGREE_1_COEF_0':3,'KHR_gaussian_splatting:SH_DEGREE_1_COEF_1':3,"
                      "'KHR_gaussian_splatting:SH_DEGREE_1_COEF_2':0}}]}]",
                      (test_accessor[]){{"VEC3", 1, (float[]){1, 2, 3}},
                                        {"VEC4", 1, (float[]){0, 0, 0, 1}},
                                        {"SCALAR", 1, (float[]){0.5f}},
                                        {"VEC3", 1, zero},
                                        {0}});
    assert_true(splat_file_accepts(path.text) && !mesh_file_accepts(path.text));
    splat_cloud cloud = read_splats(path);
    /* A quarter turn about Z takes the harmonic of x, the last, to that of y, the first. */
    splat_sample expected = {.position = {-4, 2, 11},
                             .scale = {2, 4, 6},
                             .rotation = {M_SQRT1_2, 0, 0, M_SQRT1_2},
                             .opacity = 0.5,
                             .harmonics = {{1, 2, 3}, {1, 2, 3}}};
    assert_splat(&cloud, 0, &expected, (splat_tolerance){1e-5, 1e-5, 1e-5, 1e-6, 1e-3});
    splat_cloud_free(&cloud);
}

static void public_splat_files_open(void **state)
{
    (void)state;
    splat_cloud one = read_splats(data_path("splats/one_splat_spz.glb"));
    assert_near(vector_length(vector_subtract(vector_load(one.splats[0].position), vector_make(1, 3, -2))), 0, 1e-3);
    splat_cloud_free(&one);
    splat_cloud turned = read_splats(data_path("splats/playbot_lod5.glb"));
    splat_cloud source = read_splats(data_path("splats/playbot_lod5/meta.json"));
    assert_true(turned.count == source.count && turned.degree == 2 && turned.up == PLAIT_UP_PLUS_Y);
    for (size_t index = 0; index < source.count; index++) {
        assert_near(turned.splats[index].position[1], -source.splats[index].position[1], 1e-4);
        assert_near(turned.splats[index].opacity, source.splats[index].opacity, 1e-3);
    }
    splat_cloud_free(&turned);
    splat_cloud_free(&source);
}

static void an_mtl_file_is_read_once_however_often_it_is_named(void **state)
{
    (void)state;
    scratch_text("red.mtl", "newmtl paint\nKd 1 0 0\n");
    scratch_text("blue.mtl", "newmtl paint\nKd 0 0 1\n");
    mesh_model model =
        read_model(scratch_text("joined.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nmtllib red.mtl\nmtllib blue.mtl\n"
                                              "mtllib red.mtl\nusemtl paint\nf 1 2 3\n"));
    assert_int_equal(model.materials.count, 3);
    assert_near(model.materials.items[model.primitives.items[0].material].base[0], 1.0, 0.0);
    mesh_model_free(&model);
}

static void images_that_grow_out_of_proportion_share_an_allowance(void **state)
{
    (void)state;
    static const uint32_t black[512 * 512];
    test_path flat = scratch_png("flat.png", black, 512, 512);
    test_path small = scratch_png("small.png", black, 4, 4);
    image_excess excess = {((size_t)2 << 30) - sizeof black};
    plait_error error;
    mesh_image image;
    assert_ok(mesh_image_read(flat.text, &excess, &image, &error), error);
    free(image.texels);
    assert_ok(mesh_image_read(small.text, &excess, &image, &error), error);
    free(image.texels);
    assert_false(mesh_image_read(flat.text, &excess, &image, &error));
    assert_contains(error.message, "limit of 2 GiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accessors_may_be_strided_normalized_and_sparse),
        cmocka_unit_test(strips_and_fans_keep_their_winding),
        cmocka_unit_test(uris_are_inline_or_local),
        cmocka_unit_test(bad_gltf_gets_a_clear_error),
        cmocka_unit_test(damage_gives_an_error_or_a_model),
        cmocka_unit_test(obj_has_concave_faces_relative_indices_and_materials),
        cmocka_unit_test(an_mtl_file_is_read_once_however_often_it_is_named),
        cmocka_unit_test(images_that_grow_out_of_proportion_share_an_allowance),
        cmocka_unit_test(ply_has_faces_and_colors),
        cmocka_unit_test(ply_faces_have_colors_of_their_own),
        cmocka_unit_test(ply_has_textures),
        cmocka_unit_test(meshopt_models_decode_to_unit_normals),
        cmocka_unit_test(meshopt_version_1_and_its_color_filter_decode),
        cmocka_unit_test(a_node_turns_splats_and_their_harmonics),
        cmocka_unit_test(public_splat_files_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
