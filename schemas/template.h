/* How templates are named. */
#pragma once

#define DEFAULT_TEMPLATE "seed"
#define DEFAULT_TAG "latest"
