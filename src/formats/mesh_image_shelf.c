/* Finds the files that an OBJ, MTL or PLY file names, and decodes each image among them once. */
#include "base/parallel_try.h"
#include "base/text.h"
#include "formats/mesh_readers.h"
#include "formats/repeats.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A folder's names, by their lower case. */
static const json_t *list_folder(image_shelf *shelf, const char *folder)
{
    shelf->folders = shelf->folders ? shelf->folders : json_object();
    json_t *names = json_object_get(shelf->folders, folder);
    if (names)
        return names;
    names = json_object();
    DIR *listing = opendir(folder[0] ? folder : ".");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char key[sizeof entry->d_name];
        snprintf(key, sizeof key, "%s", entry->d_name);
        text_lower_case(key);
        json_object_set_new_nocheck(names, key, json_string_nocheck(entry->d_name));
    }
    if (listing)
        closedir(listing);
    return json_object_set_new_nocheck(shelf->folders, folder, names) == 0 ? names : NULL;
}

/* As it is written, or else in any letter case. Allocates. */
static char *find_in_folder(image_shelf *shelf, const char *folder, char *name)
{
    char *path = path_join(folder, name, NULL);
    if (!path || access(path, F_OK) == 0)
        return path;
    free(path);
    text_lower_case(name);
    const char *listed = json_string_value(json_object_get(list_folder(shelf, folder), name));
    return listed ? path_join(folder, listed, NULL) : NULL;
}

char *mesh_find_companion(image_shelf *shelf, const char *folder, const char *name)
{
    char *parts = name[0] ? copy_text(name, NULL) : NULL;
    char *path = parts ? copy_text(name[0] == '/' ? "/" : folder, NULL) : NULL;
    char *last = NULL;
    for (char *rest = parts, *part; (part = strsep(&rest, "/\\")); last = part) {
        if (path && part[0]) {
            char *inner = find_in_folder(shelf, path, part);
            free(path);
            path = inner;
        }
    }
    if (!path && last)
        path = find_in_folder(shelf, folder, last);
    free(parts);
    return path;
}

bool mesh_add_image(mesh_model *model, image_shelf *shelf, const char *path, const char *opacity_path, int *index,
                    plait_error *error)
{
    source_identity key[2] = {0};
    size_t count = model->images.count;
    size_t first = count;
    if ((path && !identify_file(path, &key[0], error)) ||
        (opacity_path && !identify_file(opacity_path, &key[1], error)) ||
        !find_first(&shelf->seen, key, sizeof key, &first, error))
        return false;
    *index = (int)first;
    if (first < count)
        return true;
    if (!array_extend(&model->images, count + 1, error) ||
        !array_push(&shelf->unread, (image_order){.image = count}, error))
        return false;
    char **paths = shelf->unread.items[shelf->unread.count - 1].paths;
    return (!path || (paths[0] = copy_text(path, error))) &&
           (!opacity_path || (paths[1] = copy_text(opacity_path, error)));
}

typedef struct unpacking {
    mesh_model *model;
    image_shelf *shelf;
} unpacking;

/* Renderers know opacity only as the alpha of a colour, so the two become one image. */
static bool read_ordered(void *context, int index, plait_error *error)
{
    const unpacking *work = context;
    const image_order *order = &work->shelf->unread.items[index];
    mesh_image *image = &work->model->images.items[order->image];
    mesh_image opacity = {0};
    bool done = (!order->paths[0] || mesh_image_read(order->paths[0], &work->shelf->excess, image, error)) &&
                (!order->paths[1] || (mesh_image_read(order->paths[1], &work->shelf->excess, &opacity, error) &&
                                      mesh_image_set_opacity(image, &opacity, error)));
    free(opacity.texels);
    return done;
}

static void drop_orders(image_shelf *shelf)
{
    for (; shelf->unread.count > 0; shelf->unread.count--)
        for (int which = 0; which < 2; which++)
            free(shelf->unread.items[shelf->unread.count - 1].paths[which]);
}

bool mesh_read_images(mesh_model *model, image_shelf *shelf, const plait_threads *threads, plait_error *error)
{
    bool done = parallel_try(threads, (int)shelf->unread.count, read_ordered, &(unpacking){model, shelf}, error);
    drop_orders(shelf);
    return done;
}

void image_shelf_free(image_shelf *shelf)
{
    drop_orders(shelf);
    free(shelf->unread.items);
    json_decref(shelf->seen);
    json_decref(shelf->folders);
}
