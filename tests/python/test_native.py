import ctypes
import subprocess

from support.program import ROOT

from plait import _native


def test_the_structs_match_the_headers():
    claims = [f"PLAIT_{name} == {value}" for name, value in _native.FLAGS.items()]
    claims += [f"PLAIT_MAX_VIEWS == {_native.MAX_VIEWS}", f"PLAIT_FORMAT_FLOAT == {_native.FLOAT}"]
    for name, struct in _native.STRUCTS.items():
        claims.append(f"sizeof({name}) {'<=' if hasattr(struct, 'spare') else '=='} {ctypes.sizeof(struct)}")
        for member, kind in struct._fields_:
            if member != "spare":
                claims.append(f"offsetof({name}, {member}) == {getattr(struct, member).offset}")
                claims.append(f"sizeof((({name} *)0)->{member}) == {ctypes.sizeof(kind)}")
    source = "#include <plait/avatar.h>\n#include <plait/crowd.h>\n#include <plait/viewer.h>\n"
    source += "".join(f'_Static_assert({claim}, "update python/plait/_native.py");\n' for claim in claims)
    subprocess.run(["cc", "-fsyntax-only", f"-I{ROOT}/include", "-xc", "-"], input=source, text=True, check=True)
