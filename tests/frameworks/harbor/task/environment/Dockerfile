FROM e2bdev/base
WORKDIR /app
COPY numbers .
RUN echo 2 >> numbers
