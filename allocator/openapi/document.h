/* The OpenAPI document, as JSON. The build writes it from the scripts of this folder. */
#pragma once

extern const char openapi_document[];
