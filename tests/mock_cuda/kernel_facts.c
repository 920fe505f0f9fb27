/* Reads what `cuobjdump -elf` shows of a kernel. NVIDIA does not document these layouts; they are those of CUDA 13. */
#include "mock_cuda/machine.h"

#include <elf.h>

enum {
    MACHINE_CODE = 2,
    SIZED_VALUE = 4, /* the format of an attribute whose value follows it */
    ATTRIBUTE_MOST_THREADS = 0x05,
    ATTRIBUTE_PARAMETER = 0x17,
    PARAMETER_SIZE_SHIFT = 18,
    RESERVED_SHARED_BYTES = 1024, /* counted in the section from sm_90 on, but not against a block's limit */
};

typedef struct fat_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t bytes;
} fat_header;

typedef struct fat_entry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t unused[3];
    int generation;
} fat_entry;

typedef struct attribute {
    uint8_t format;
    uint8_t kind;
    uint16_t bytes;
    uint32_t values[];
} attribute;

static const fat_entry *choose_code(const fat_header *header, int generation)
{
    const fat_entry *chosen = NULL;
    const char *entries = (const char *)header + header->header_bytes;
    for (size_t offset = 0; offset < header->bytes;) {
        const fat_entry *entry = (const fat_entry *)(entries + offset);
        if (entry->kind == MACHINE_CODE && (!chosen || entry->generation <= generation))
            chosen = entry;
        offset += entry->header_bytes + entry->bytes;
    }
    return chosen;
}

static const Elf64_Shdr *find_section(const char *code, const char *prefix, const char *kernel)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)code;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(code + header->e_shoff);
    for (int index = 0; index < header->e_shnum; index++) {
        const char *name = code + sections[header->e_shstrndx].sh_offset + sections[index].sh_name;
        if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name + strlen(prefix), kernel) == 0)
            return &sections[index];
    }
    return NULL;
}

bool kernel_facts_read(const void *fat_binary, const char *name, int generation, kernel_facts *facts)
{
    const fat_entry *entry = choose_code(fat_binary, generation);
    const char *code = entry ? (const char *)entry + entry->header_bytes : "";
    const Elf64_Shdr *attributes = strncmp(code, ELFMAG, SELFMAG) == 0 ? find_section(code, ".nv.info.", name) : NULL;
    if (!entry || !attributes)
        return false;
    const Elf64_Shdr *shared = find_section(code, ".nv.shared.", name);
    *facts = (kernel_facts){.shared_bytes = shared ? (int)shared->sh_size : 0, .most_threads = 1024};
    if (entry->generation >= 90 && facts->shared_bytes >= RESERVED_SHARED_BYTES)
        facts->shared_bytes -= RESERVED_SHARED_BYTES;
    for (size_t offset = 0; offset < attributes->sh_size;) {
        const attribute *next = (const attribute *)(code + attributes->sh_offset + offset);
        if (next->kind == ATTRIBUTE_MOST_THREADS)
            facts->most_threads = (int)(next->values[0] * next->values[1] * next->values[2]);
        if (next->kind == ATTRIBUTE_PARAMETER) {
            uint16_t place = (uint16_t)next->values[1];
            MUST(place < MOST_PARAMETERS);
            facts->parameter_bytes[place] = (int)(next->values[2] >> PARAMETER_SIZE_SHIFT);
        }
        offset += sizeof *next + (next->format == SIZED_VALUE ? next->bytes : 0);
    }
    return true;
}
