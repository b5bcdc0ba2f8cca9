/* Plays a runtime that the library does not know, and checks that its tables are left alone. */
#include <dlfcn.h>
#include <stdbool.h>

#include "common.h"

struct table {
    uint32_t major, bytes, step, reserved;
    void *entries[130];
};

static void offer(uint32_t extension_major, uint32_t core_bytes) {
    struct table core = {2, core_bytes}, extension = {extension_major, sizeof extension};
    for (int i = 0; i < 130; i++) core.entries[i] = extension.entries[i] = abort;
    struct table root = {3, sizeof root, .entries = {&core, &extension}};
    bool (*on_load)(void *, uint64_t, uint64_t, void *) = dlsym(RTLD_DEFAULT, "OnLoad");
    EXPECT(!on_load(&root, 3, 0, NULL));
    for (int i = 0; i < 130; i++) EXPECT(core.entries[i] == abort && extension.entries[i] == abort);
    push_for("still recorded", 0);
}

static void newer(void) { offer(3, sizeof(struct table)); }
static void shorter(void) { offer(2, 16 + 8 * 40); }

int main(int argc, char **argv) {
    SCENARIO(newer);
    SCENARIO(shorter);
    return 2;
}
