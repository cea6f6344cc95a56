# The web inspector on port 8080. It prints a URL that holds its token.
#
#   docker build -t parley .
#   docker run --rm -p 127.0.0.1:8080:8080 parley
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags=-s -o /parley ./cmd/parley

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /parley /parley
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/parley"]
CMD ["inspect", "--host", "0.0.0.0", "--port", "8080"]
