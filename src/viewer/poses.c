/* Tells an avatar where a headset and its controllers are, as a VMC tracker would. */
#include "viewer/viewer.h"

#include "remote/osc.h"
#include "remote/udp.h"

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
static osc_message pose_message(const char *path, const char *name, const room_pose *pose)
{
    return (osc_message){path,
                         name,
                         {pose->position[0], pose->position[1], -pose->position[2], -pose->rotation[0],
                          -pose->rotation[1], pose->rotation[2], pose->rotation[3]},
                         OSC_MOST_NUMBERS};
}

void plait_viewer_send_poses(const plait_viewer *self, const room_pose *head, const hand hands[2])
{
    if (self->pose_socket < 0)
        return;
    osc_message messages[3] = {pose_message("/VMC/Ext/Hmd/Pos", "head", head)};
    int count = 1;
    for (int side = 0; side < 2; side++)
        if (hands[side].tracked)
            messages[count++] = pose_message("/VMC/Ext/Con/Pos", side ? "right" : "left", &hands[side].pose);
    uint8_t bytes[512];
    udp_send(self->pose_socket, bytes, osc_write_bundle(messages, count, bytes, sizeof bytes), NULL);
}
