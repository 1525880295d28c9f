ARG BASE=python:3.11.13-slim-bookworm
FROM $BASE AS base

FROM base AS build
COPY . /source
RUN python -m venv --without-pip /opt/foretree \
    && pip --python /opt/foretree/bin/python install --no-cache-dir /source

FROM base
RUN useradd --uid 10001 --create-home foretree \
    && install --directory --owner foretree /var/lib/foretree /var/cache/foretree
COPY --from=build /opt/foretree /opt/foretree
COPY scripts/image/foretree /usr/local/bin/
USER 10001
WORKDIR /home/foretree
RUN foretree compile
ENTRYPOINT ["foretree"]
CMD ["--help"]
