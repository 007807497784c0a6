import type { JSX } from "preact";
import { useAnswer } from "../api/use_answer";
import { endOf } from "../model/time_range";
import { LeaksPanel, useLeaks } from "../ui/leak_list";
import { Empty, Panel } from "../ui/panel";
import { Table } from "../ui/table";
import { COUNT_MARKS, countColumns } from "../ui/usage_columns";
import { useTitle } from "../ui/use_title";
import { useView } from "../ui/view";
import { TenantLink } from "../ui/words";

export function TenantsPage(): JSX.Element {
  useTitle("Tenants");
  const answer = useAnswer("ListResourceUsage", { page_size: 1000, ...endOf(useView().range) });
  return (
    <>
      <h1>Tenants</h1>
      <LeaksPanel answer={useLeaks()} all />
      <Panel title="Who holds what" hint={COUNT_MARKS} answer={answer}>
        {({ usage, next_page_token }) =>
          usage ? (
            <Table
              label="Tenants"
              rows={usage}
              first={50}
              cut={Boolean(next_page_token)}
              columns={[
                { title: "Tenant", cell: ({ group }) => <TenantLink name={group?.tenant} /> },
                ...countColumns(usage),
              ]}
            />
          ) : (
            <Empty>Nobody was seen to hold a verbs object.</Empty>
          )
        }
      </Panel>
    </>
  );
}
