/* A Node addon that reseeds OpenSSL each time it is loaded, which JavaScript has no way to do. */
int RAND_poll(void);
void *napi_register_module_v1(void *environment, void *exports);

void *napi_register_module_v1(void *environment, void *exports)
{
    (void)environment;
    RAND_poll();
    return exports;
}
