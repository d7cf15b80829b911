#include "services/node/node.h"

struct node node;
