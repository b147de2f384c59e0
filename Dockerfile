# One image for each service: docker build --build-arg SERVICE=flux-model .
# SERVICE=workbench builds the browser workbench, which is a client and holds no service.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ARG SERVICE
# PyTorch's own index. For a GPU, build image-gan with a CUDA flavour, such as cu130.
ARG TORCH_FLAVOUR=cpu
# Further options for pip, such as "--no-index --find-links /wheels" where there is no network.
ARG PIP_OPTIONS=
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
RUN test -n "$SERVICE" \
 && python3 -m venv /builder && /builder/bin/pip install $PIP_OPTIONS "pip>=25.1" \
 && python3 -m venv --without-pip /app
ENV INSTALL="/builder/bin/pip --python /app/bin/python install --constraint constraints.txt"
RUN case "$SERVICE" in image-*) \
      $INSTALL $PIP_OPTIONS --no-deps --index-url "https://download.pytorch.org/whl/$TORCH_FLAVOUR" torch;; \
    esac \
 && $INSTALL $PIP_OPTIONS --group "$SERVICE"
COPY protos protos
COPY shared shared
COPY services all-services
RUN mkdir -p services/retentate \
 && { [ "$SERVICE" = workbench ] || mv "all-services/retentate/$(echo "$SERVICE" | tr - _)" services/retentate/; } \
 && $INSTALL $PIP_OPTIONS --no-deps .

FROM ${BASE}
ARG SERVICE
COPY --from=build /app /app
ENV PATH=/app/bin:/usr/local/bin:/usr/bin:/bin SERVICE=$SERVICE HOME=/tmp USER=retentate PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 50051 9090
CMD ["sh", "-c", "exec retentate serve \"$SERVICE\" --host 0.0.0.0 --port 50051"]
