/* Tells an avatar where a headset and its controllers are, as a VMC tracker would. */
#include "viewer/viewer.h"

#include "remote/udp.h"

#include <lo/lo.h>

bool viewer_open_poses(plait_viewer *self, plait_error *error)
{
    udp_address address;
    if (!self->desc.poses)
        return true;
    if (!udp_parse(self->desc.poses, false, &address, error) || !udp_is_loopback(&address) || !self->desc.headset)
        return fail_argument(error, "poses come from a headset, and go to a port of this machine");
    self->pose_socket = udp_connect(&address, error);
    return self->pose_socket >= 0;
}

/* Into Unity's left-handed axes, by mirroring Z. */
static void add_pose(lo_bundle bundle, const char *path, const char *name, const room_pose *pose)
{
    const float numbers[] = {pose->position[0],  pose->position[1], -pose->position[2], -pose->rotation[0],
                             -pose->rotation[1], pose->rotation[2], pose->rotation[3]};
    lo_message message = lo_message_new();
    if (!message)
        return;
    lo_message_add_string(message, name);
    for (int index = 0; index < COUNT_OF(numbers); index++)
        lo_message_add_float(message, numbers[index]);
    if (lo_bundle_add_message(bundle, path, message) != 0)
        lo_message_free(message);
}

void plait_viewer_send_poses(const plait_viewer *self, const room_pose *head, const hand hands[2])
{
    lo_bundle bundle = self->pose_socket >= 0 ? lo_bundle_new(LO_TT_IMMEDIATE) : NULL;
    if (!bundle)
        return;
    add_pose(bundle, "/VMC/Ext/Hmd/Pos", "head", head);
    for (int side = 0; side < 2; side++)
        if (hands[side].tracked)
            add_pose(bundle, "/VMC/Ext/Con/Pos", side ? "right" : "left", &hands[side].pose);
    _Alignas(8) char bytes[512];
    size_t size;
    if (lo_bundle_serialise(bundle, bytes, &size))
        udp_send(self->pose_socket, bytes, size, NULL);
    lo_bundle_free_recursive(bundle);
}
