/* One text, as a list of devices, an address, a numbered path and a bone's name. */
#include "sandbox.h"

#include "base/file.h"
#include "device/device_list.h"
#include "remote/udp.h"
#include "renderers/avatar/avatar_humanoid.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    plait_error error;
    device_list devices;
    if (device_list_open(text, &(plait_notes){0}, &devices, &error)) {
        REQUIRE(devices.count >= 1 && devices.count <= PLAIT_MAX_DEVICES);
        device_list_close(&devices);
    }
    udp_parse(text, false, &(udp_address){0}, &error);
    path_numbered(text, 7, (char[PATH_MAX]){0});
    REQUIRE(humanoid_role_named(text) < HUMANOID_ROLES);
    free(text);
    return 0;
}
