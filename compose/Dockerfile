# Builds the images for Compose and Kubernetes. Run this from the top of the checkout:
#   docker build --file compose/Dockerfile --target berth --tag berth:0.1.0 .
ARG BASE=debian:12
ARG SEAWEEDFS=chrislusf/seaweedfs:4.18

# This stage keeps apt's lists, from which the template recipes learn the package sources.
FROM $BASE AS packages
COPY scripts/common.sh scripts/install-packages /source/scripts/
COPY scripts/packages/run scripts/packages/container /source/scripts/packages/
RUN /source/scripts/install-packages run container && apt-get clean && rm -r /source

FROM packages AS build
WORKDIR /source
COPY scripts/common.sh scripts/install-packages scripts/
COPY scripts/packages/build scripts/packages/
RUN scripts/install-packages build
COPY CHANGELOG.md CMakeLists.txt CONTRIBUTING.md LICENSE README.md ./
COPY bus bus
COPY cli cli
COPY cmake cmake
COPY common common
COPY db db
COPY docs docs
COPY gateway gateway
COPY guest guest
COPY lib lib
COPY packaging packaging
COPY schemas schemas
COPY scripts scripts
COPY services services
RUN cmake -G Ninja -B build && cmake --build build && cmake --install build --prefix /installed
# The image includes the guests' kernel and SSH server, so that all nodes boot the same and none downloads them.
RUN build/share/berth/recipes/boot /tmp/cache && mv /tmp/cache/boot/packages/*.deb /installed/share/berth/kernel.deb && \
    mv /tmp/cache/boot/ssh-packages /installed/share/berth
RUN ldd /installed/bin/* | awk '$2 == "=>" { sub(".*/", "*/", $3); print $3 }' | sort -u | \
    xargs dpkg-query --search | cut -d: -f1 | sort -u > /libraries

FROM packages AS berth
COPY --from=build /libraries /tmp/
RUN xargs apt-get install --yes --no-install-recommends < /tmp/libraries && apt-get clean
COPY --from=build /installed /usr/local
COPY compose/bin /usr/local/bin
# initdb refuses to run as a user that has no name.
RUN useradd --uid 60704 --no-create-home --no-log-init servers
ENV BERTH_KERNEL=/usr/local/share/berth/kernel.deb
ENTRYPOINT ["tini", "--"]
CMD ["berth", "--help"]

FROM $SEAWEEDFS AS seaweedfs

FROM berth AS s3
COPY --from=seaweedfs /usr/bin/weed /usr/local/bin/
