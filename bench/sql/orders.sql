-- The benchmark table: five lines for each of :orders orders.
CREATE TABLE commandes_detail (
  id_commande text NOT NULL, no_ligne int NOT NULL, id_client int, date_commande date, produit text,
  statut text, quantite int, ca_ht numeric(12,2), marge numeric(12,2), maj_le timestamp);

INSERT INTO commandes_detail
SELECT 'CMD-' || o, l, (hashint4(o) & 2147483647) % 50000, date '2020-01-01' + o / 500,
       'PRODUIT-' || (hashint4(o * 7 + l) & 2147483647) % 5000,
       (ARRAY['SAISIE', 'VALIDEE', 'LIVREE', 'FACTUREE'])[1 + (hashint4(o) & 3)],
       1 + (hashint4(o * 11 + l) & 2147483647) % 20,
       (hashint4(o * 13 + l) & 2147483647) % 200000 / 100.0,
       (hashint4(o * 17 + l) & 2147483647) % 50000 / 100.0,
       timestamp '2020-01-01' + o * interval '172 seconds'
FROM generate_series(1, :orders) o, generate_series(1, 5) l
ORDER BY o, l;

ALTER TABLE commandes_detail ADD PRIMARY KEY (id_commande, no_ligne);
