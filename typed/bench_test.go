package typed_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/fixture"
	tripsv1 "github.com/parley-a2a/parley/internal/fixture/gen/trips/v1"
	"github.com/parley-a2a/parley/internal/fixture/gen/trips/v1/tripsv1parley"
	"github.com/parley-a2a/parley/parleytest"
)

// BenchmarkCall times client and server together, over a connection in memory and on
// the memory store. The untyped pair sends the same data, validates nothing, and
// builds and reads its values by hand, which is the cheapest way.
func BenchmarkCall(b *testing.B) {
	for _, rows := range []int{0, 100} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) { benchmarkCall(b, rows) })
	}
}

func benchmarkCall(b *testing.B, rows int) {
	b.Helper()
	const email = "ada@example.com"
	b.Run("typed", func(b *testing.B) {
		trips := tripsv1parley.NewTripServiceClient(parleytest.NewServer(b, nil, fixture.Agent()).Client())
		b.ReportAllocs()
		for b.Loop() {
			trip := &tripsv1.Trip{City: "Oslo", Nights: 2}
			for range rows {
				trip.FellowTravelers = append(trip.FellowTravelers, &tripsv1.Traveler{EmailAddress: email})
			}
			if plan, err := trips.PlanTrip(b.Context(), trip); err != nil || plan.GetSummary() == "" {
				b.Fatal(plan, err)
			}
		}
	})
	b.Run("untyped", func(b *testing.B) {
		type members = map[string]*structpb.Value
		data := func(m members) *a2a.Part {
			return &a2a.Part{Content: &a2av1.Part_Data{Data: structpb.NewStructValue(&structpb.Struct{Fields: m})}}
		}
		c := parleytest.NewServer(b, nil, parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
			in := t.Message().Parts[0].GetData().GetStructValue().GetFields()
			summary := fmt.Sprintf("%d nights in %s", int(in["nights"].GetNumberValue()), in["city"].GetStringValue())
			return t.WriteParts(data(members{"summary": structpb.NewStringValue(summary), "priceCents": structpb.NewStringValue("9007199254740993")}))
		})).Client()
		b.ReportAllocs()
		for b.Loop() {
			trip, travelers := members{"city": structpb.NewStringValue("Oslo"), "nights": structpb.NewNumberValue(2)}, new(structpb.ListValue)
			for range rows {
				travelers.Values = append(travelers.Values, structpb.NewStructValue(&structpb.Struct{Fields: members{"emailAddress": structpb.NewStringValue(email)}}))
			}
			if rows > 0 {
				trip["fellowTravelers"] = structpb.NewListValue(travelers)
			}
			req := client.NewRequest(data(trip))
			req.Configuration = &a2av1.SendMessageConfiguration{HistoryLength: new(int32)}
			reply, err := c.SendMessage(b.Context(), req)
			if err != nil || reply.GetTask().GetArtifacts()[0].Parts[0].GetData().GetStructValue().GetFields()["summary"] == nil {
				b.Fatal(reply, err)
			}
		}
	})
}
