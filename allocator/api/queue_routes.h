/* What the status shares with the routes for queues. */
#pragma once

#include "allocator/core/view.h"
#include "proto/json.h"

void queue_render_summary(cJSON *object, const struct resource_names *names, const struct queue_view *queue);
