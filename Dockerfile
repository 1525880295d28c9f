FROM python:3.11.13-slim-bookworm AS base

FROM base AS build
COPY . /source
RUN python -m venv --without-pip /opt/foretree \
    && pip --python /opt/foretree/bin/python install --no-cache-dir /source

FROM base
RUN useradd --uid 10001 --create-home foretree \
    && install --directory --owner foretree /var/lib/foretree /var/cache/foretree
COPY --from=build /opt/foretree /opt/foretree
# Kernels are compiled for the CPU they run on, at the first start. A volume there keeps them.
ENV PATH=/opt/foretree/bin:$PATH NUMBA_CACHE_DIR=/var/cache/foretree
USER 10001
WORKDIR /home/foretree
ENTRYPOINT ["foretree"]
CMD ["--help"]
