# From the top of the repository: docker build -f deploy/Dockerfile -t coatcheck:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/coatcheck && /opt/coatcheck/bin/pip install --no-cache-dir .

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin coatcheck
COPY --from=build /opt/coatcheck /opt/coatcheck
COPY CREDITS.md /usr/share/doc/coatcheck/CREDITS.md
ENV PATH=/opt/coatcheck/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001
EXPOSE 9464 8470
ENTRYPOINT ["coatcheck"]
CMD ["--help"]
