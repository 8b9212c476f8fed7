/* Who may use an imported queue, and whose default it is. */
#pragma once

#include "allocator/config/yarn_settings.h"

void import_access(struct import *import, struct queue_config *queue);
void import_user_weights(struct import *import, struct queue_config *leaf);
/* Call once every queue is there. */
void import_mappings(struct import *import);
