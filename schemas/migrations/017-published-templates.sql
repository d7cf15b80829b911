-- Templates that every organization can use, under the name OWNER/NAME.
CREATE TABLE published_templates (
    public_name text COLLATE "C" PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    name text COLLATE "C" NOT NULL,
    UNIQUE (org_id, name)
);

-- A template that is built again after it was deleted must start out private.
CREATE FUNCTION unpublish_deleted_template() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM published_templates p WHERE (p.org_id, p.name) = (OLD.org_id, OLD.name)
        AND NOT EXISTS (SELECT FROM template_releases r WHERE (r.org_id, r.name) = (p.org_id, p.name));
    RETURN NULL;
END $$;

CREATE TRIGGER unpublish_deleted_template AFTER DELETE ON template_releases
    FOR EACH ROW EXECUTE FUNCTION unpublish_deleted_template();
