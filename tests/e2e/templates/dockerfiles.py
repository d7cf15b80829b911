"""Dockerfiles that both Berth and BuildKit are given. Their results are in /out."""

WORDS = r"""
# syntax=docker/dockerfile:1 is only a comment here
ARG BASE
ARG GLOBAL=global DERIVED=${GLOBAL}-derived HIDDEN=hidden
FROM --platform=$BUILDPLATFORM ${BASE}
ARG TARGETARCH TARGETOS TARGETPLATFORM TARGETVARIANT BUILDARCH DERIVED UNSET
ARG GIVEN=default LATE="$FROM_IMAGE/late" QUOTED='a "b" $c'
ENV ARCH=$TARGETARCH/$TARGETOS/$TARGETPLATFORM/$TARGETVARIANT/$BUILDARCH/$BUILDOS \
    SCOPE=$DERIVED/$HIDDEN/$GIVEN/$LATE/$QUOTED \
    # between the lines

    DEFAULTS=${UNSET-a}/${EMPTY-b}/${EMPTY:-c}/${UNSET+d}/${EMPTY+e}/${EMPTY:+f}/${FROM_IMAGE:?} \
    NESTED=${UNSET:-${EMPTY:-"x }y"}} S=foobarbaz.tar.gz dotted.name=1 BEFORE=$S
ENV TRIM=${S#f*b}/${S##f*b}/${S%.*}/${S%%.*}/${S#x}/${S%?z}/${FROM_IMAGE##*/} \
    SWAP=${S/ba/X}/${S//ba/X}/${S//a?/}/${S/b*r/-}/${FROM_IMAGE//\//_} \
    ESCAPES=\$S'\$S'"\$S\n\\\""a\ b$1$$-$ PATH=$PATH:/more
ENV LEGACY  two  "words" $S
ARG S=argument ORDER=first
ENV ORDER=second SEEN=$S
RUN echo "$S $ORDER $LATE $GIVEN ${UNSET-unset} $HIDDEN $http_proxy" > variables; echo $- > shell
"""
WORDS += (
    'RUN <<END\n#!/bin/sh -u\necho "$-" > program\nEND\n'
    "RUN cat <<A > a && cat <<-'B' > b\n$S  \n\n# kept\nA\n\t$S\n\tB\n"
    "COPY <<one <<-\"two\" documents/\n'$S' \\$S ${FROM_IMAGE}  \none\n\t$S\n\ttwo\n"
    'SHELL ["/bin/sh", "-fc"]\n'
    "RUN echo $- * > own-shell\n"
    "USER app:other\n"
    "WORKDIR new/../made/${ORDER}\n"
    "RUN rmdir $PWD\n"
    "RUN stat -c %u:%g . > ../made-again && rmdir $PWD\n"
)

FILES = r"""
ARG BASE
FROM $BASE
RUN mkdir -p tree/sub real && chown 5:6 tree tree/sub && chmod 700 tree tree/sub && \
    ln -s real link && echo old > real/target && ln -s real/target file-link
COPY tree tree
COPY --chown=app a.txt tree/setuid *.none link/
COPY --chown=1000 --chmod=750 tree new/deep
COPY --chown=app:other ["with space", "spaced/"]
COPY to-a file-link
COPY --link *.txt .dot* t*e ./many/
ADD packed.tar.gz plain.tar a.txt fake.tar added/
ADD disguised unpacked
COPY --chown=:other plain.tar ../a.txt tree/none/../../b.txt copied/
"""

STAGES = r"""
ARG BASE
FROM missing.example.com/image AS skipped
RUN false

FROM $BASE AS Builder
ARG INHERITED=inherited
ENV WHERE=/built
RUN mkdir -p /built/dir && cd /built && echo 1 > dir/f && echo 2 > .hidden && ln dir/f dir/hard && \
    ln -s dir/f link && ln -s /nowhere dir/broken && chown -R 1000:3000 dir && chmod 4750 dir/f && \
    touch -d '2001-02-03 04:05:06' dir/f && \
    mkdir -p /run/kept /out/covered && echo 3 > /out/covered/f
ADD capable.tar.zst /capable
ONBUILD COPY a.txt triggered
ONBUILD RUN echo $INHERITED > inherited

FROM builder AS child
COPY --from=builder $WHERE/dir $WHERE/link /built/*den /built/*.none /capable/café kept/
COPY --from=builder --chown=app /capable/grep /capable/copy/
COPY --from=1 --chown=app built/dir/f renamed
RUN --mount=target=/context --mount=from=builder,src=/built/dir,dst=stage,rw \
    --mount=type=bind,source=a.txt,target=/etc/new/a --mount=type=tmpfs,target=scratch,size=1m \
    --mount=type=cache,target=$FROM_IMAGE/cache,uid=1000,mode=0700 \
    --mount=type=secret,id=token,uid=1000 --mount=type=secret,id=absent \
    ls /context /run/secrets > seen && cat stage/f /etc/new/a >> seen && ! touch /context/x && \
    touch stage/x scratch/x /opt/image/cache/x && \
    stat -c '%u %a' /opt/image/cache /run/secrets/* >> seen && \
    md5sum /run/secrets/token >> seen
RUN --mount=type=cache,target=/opt/image/cache,uid=1000,mode=0700 \
    --mount=type=cache,target=/filled,from=builder,source=/built/dir \
    --mount=source=b.txt,target=covered/f --mount=target=./covered/,rw \
    --mount=from=builder,target=/whole \
    ls -d /whole/run/kept > cached && ls /opt/image/cache /filled >> cached && \
    cat covered/f >> cached && stat -c %a covered >> cached
RUN echo $INHERITED $(stat -c %Y kept/f triggered) $(stat -c %u:%g /capable/link) \
    $(ls -d /context /etc/new /opt/image /run/secrets) > after
USER 4242

FROM child
RUN false
"""

# TRIGGERS is for an image that has these. It also has an entrypoint.
IMAGE_TRIGGERS = ["ARG GIVEN", "COPY tree/sub a.txt ./", "RUN <<END\necho $GIVEN *.txt > seen\nEND"]
TRIGGERS = r"""
ARG BASE
FROM $BASE AS first
FROM first
RUN mv seen seen-once
CMD ["word"]
"""

# Each is what follows a valid FROM on line 1, and a part of Berth's complaint.
REJECTED = [
    ("RUNN true", "line 2: RUNN: there is no such instruction"),
    ("FROM scratch AS 1st", "line 2: FROM: '1st' is not a valid name"),
    ("FROM scratch junk", "line 2: FROM: expected BASE, or BASE AS NAME"),
    ("FROM $NOTHING", "line 2: FROM: $NOTHING is empty"),
    ("COPY a.txt", "line 2: COPY: it has too few arguments"),
    ("COPY missing /", "line 2: COPY: there is no missing"),
    ("COPY ignored.txt /", "line 2: COPY: .dockerignore leaves out ignored.txt"),
    ("COPY --form=a b c", "line 2: COPY: there is no flag --form"),
    ("COPY --chown a.txt /", "--chown needs a value"),
    ("COPY --chmod=1 --chmod=2 a.txt /", "--chmod is repeated"),
    ("COPY --from=7 a b", "there is no stage 7"),
    ("COPY --from=$A a b", "from cannot have a variable"),
    ("FROM scratch AS me\nCOPY --from=me a b", "line 3: COPY: the stage me must come before"),
    ("COPY https://example.com/a /", "only ADD can fetch"),
    ("ADD --checksum=sha256:0 a.txt /", "--checksum is only for a URL"),
    ("ENV A='b", "line 2: ENV: a ' is not closed"),
    ("ENV A", "must be NAME=VALUE"),
    ("ENV A=b c", "'c' must be NAME=VALUE"),
    ("ENV A=${B", "a ${ is not closed"),
    ("ENV A=${B:1}", "is not a valid substitution"),
    ("ARG B\nWORKDIR ${B:?give B}", "line 3: WORKDIR: B: give B"),
    ("RUN <<END\ntrue", "line 2: RUN: no line END"),
    ("RUN <<END\ntrue\nEND ", "it must have no blanks before or after it"),
    ('RUN ["a", 1]', "only strings"),
    ("RUN --mount=type=nfs,target=/a true", "the type must be"),
    ("RUN --mount=type=tmpfs,target=/a,uid=1 true", "has no option 'uid'"),
    ("RUN --mount=type=secret,id=a,required true", "--build-secret id=a"),
    ("RUN --network=lan true", "--network must be"),
    ("SHELL bash -c", "expected an array"),
    ("EXPOSE http", "'http' is not a port"),
    ("EXPOSE 80/TCP 65536", "'65536' is not a port"),
    ("EXPOSE 1-2/udp 80/http", "'80/http' is not a port"),
    ("STOPSIGNAL SIGQUIT\nSTOPSIGNAL NOPE", "line 3: STOPSIGNAL: 'NOPE' is not a signal"),
    ("FROM Debian:13", "line 2: FROM: 'Debian:13' is no template, and is not a valid name"),
    ("FROM python:", "is not a valid name for an image"),
    ("COPY ../missing /", "../missing is outside the build's directory"),
    ("COPY tree/../broken /", "broken is a broken link"),
    ("HEALTHCHECK --interval=5 CMD true", "--interval must be such as 30s"),
    ("HEALTHCHECK true", "expected CMD"),
    ("ONBUILD FROM scratch", "may not follow ONBUILD"),
    ("WORKDIR\nFROM scratch", "line 2: WORKDIR: it has too few arguments"),
]
